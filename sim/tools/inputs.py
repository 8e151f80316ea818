"""Reads a user's file that ought to be small."""

from pathlib import Path

from .errors import UsageError


def read_at_most(path: Path, mebibytes: int, what: str) -> bytes:
    """`what` names the kind of file, for the refusal. A device that never ends is refused too."""
    try:
        with path.open("rb") as file:
            content = file.read((mebibytes << 20) + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    if len(content) > mebibytes << 20:
        raise UsageError(f"{path}: {what} may hold at most {mebibytes} MiB")
    return content
