"""Finds damage to a folder of conda packages, from the sizes and checksums that their records give."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .cache import checksum


def _is_intact(prefix: Path, file: Mapping[str, Any], *, thorough: bool) -> bool:
    path = f"{prefix}/{file['_path']}"  # There are thousands, and a string is quicker than a `Path`.
    if path.endswith(".pyc"):  # Python writes these again.
        return True
    try:
        size = os.lstat(path).st_size
    except OSError:
        return False
    if file["path_type"] != "hardlink":
        return True
    digest = file.get("sha256_in_prefix", file["sha256"])
    return size == file["size_in_bytes"] and (not thorough or checksum(Path(path)) == digest)


def damaged_packages(prefix: Path, *, thorough: bool) -> Iterator[str]:
    """The packages with a file that is missing or has changed size, or if `thorough`, content."""
    for record in sorted(prefix.glob("conda-meta/*.json")):
        try:
            files = json.loads(record.read_bytes())["paths_data"]["paths"]
            intact = all(_is_intact(prefix, file, thorough=thorough) for file in files)
        except (ValueError, LookupError, TypeError):
            intact = False
        if not intact:
            yield record.stem


def check(prefix: Path, downloads: Path, *, thorough: bool) -> bool:
    """Returns whether every package is intact.

    A damaged package's download is removed too, as the installed files are hard links to it.
    """
    damaged = list(damaged_packages(prefix, thorough=thorough))
    for package in damaged:
        shutil.rmtree(downloads / package, ignore_errors=True)
    return not damaged
