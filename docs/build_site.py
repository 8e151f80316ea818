"""Builds the site into build/site/, for `make docs`.

MkDocs empties the folder that it builds in. So it builds in a scratch folder, and the pages then take their
places as any output does, which keeps a file that the user wrote or changed.
"""

import subprocess
import sys
from pathlib import Path

from dojix.sim.tools.outputs import Folder, scratch

CONFIGURATION = Path(__file__).resolve().parents[1] / "mkdocs.yml"


def build(site: Path) -> int:
    """Returns MkDocs's exit status."""
    with scratch(site.absolute()) as staging:
        command = [sys.executable, "-m", "mkdocs", "build", "-f", CONFIGURATION, "--site-dir", staging]
        if status := subprocess.run(command).returncode:
            return status
        with Folder(site) as folder:
            folder.place_all(staging)
            folder.remove_earlier()
    print(f"The site is at {site / 'index.html'}")
    return 0


if __name__ == "__main__":
    sys.exit(build(Path("build/site")))
