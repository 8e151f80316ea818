"""Saves charts in the user's folders."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .tools.outputs import Folder, header, scratch

_is_chart = header(rb"\x89PNG.{33}tEXtSoftware\x00Matplotlib")


def save_chart(figure: Figure, path: Path, **options: Any) -> Path:
    """Returns where it went. `options` are those of `savefig`."""
    with scratch(path.parent) as staging:
        figure.savefig(staging / path.name, **options)
        (staged,) = staging.iterdir()  # Matplotlib adds a suffix to a name that has none.
        with Folder(path.parent, _is_chart) as folder:
            return folder.place(staged, staged.name)
