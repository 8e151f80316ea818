"""Reads a model's inputs from numpy's files, and writes its outputs to one."""

import re
from collections.abc import Mapping
from os import SEEK_END
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from ..tools.outputs import STAMP, check_named_file, named_file
from .graph import BFLOAT16, Array, ModelError
from .importers import Source
from .importers.repository import first_line

_UNNAMED = "arr_0"
"""What `numpy.savez` calls an array that is given no name."""
_STARTS = (b"PK\3\4", b"PK\5\6", np.lib.format.MAGIC_PREFIX)


def read_arrays(path: Path) -> dict[str, Array]:
    """Those of an .npz file, or the one of an .npy file. An array of Python objects is refused."""
    try:
        with path.open("rb") as file:
            if not file.peek().startswith(_STARTS):  # numpy would take it for a pickle.
                raise ValueError("it is not a file that numpy.savez or numpy.save wrote")
            content = np.load(file, allow_pickle=False)
            members = {_UNNAMED: content} if isinstance(content, np.ndarray) else dict(content)
    except Exception as error:  # numpy passes on those of zipfile, zlib and the parser of its header.
        reason = getattr(error, "strerror", None) or first_line(error)
        if "allow_pickle" in reason:
            reason = "it holds pickled objects, which could run code when read: save arrays of numbers"
        raise ModelError(f"cannot read the inputs in {path}: {reason}") from None
    return {name: value for name, value in members.items() if isinstance(value, np.ndarray)}


def named_inputs(source: Source, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """A lone array needs no name, if the model needs only one."""
    required = [name for name, spec in source.inputs.items() if not spec.optional]
    if list(arrays) == [_UNNAMED] and len(required) == 1:
        arrays = {required[0]: arrays[_UNNAMED]}
    return source.check(arrays)


def _is_outputs(path: Path) -> bool:
    """Whether it is a zip file whose comment is Dojix's checksum."""
    with path.open("rb") as file:
        file.seek(-min(len(STAMP), path.stat().st_size), SEEK_END)
        return bool(re.fullmatch(rb"dojix-sha256:\w+", file.read()))


def check_outputs_path(path: Path) -> None:
    check_named_file(path, "an .npz file", _is_outputs)


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """As `numpy.savez` would, but under any names. BF16, which that format lacks, is widened to FP32."""
    with named_file(path, _is_outputs) as staged, ZipFile(staged, "w") as archive:
        archive.comment = STAMP.encode()
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array.astype(np.float32) if array.dtype == BFLOAT16 else array)
