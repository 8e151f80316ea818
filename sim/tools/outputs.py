"""Puts files into the user's folders, and never removes or replaces one that the user wrote or changed.

Each file has a checksum: in itself if its writer put `STAMP` there, or else in its folder's `CHECKSUMS`.
"""

import fcntl
import mmap
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from functools import cache
from hashlib import sha256
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple, Self

from .cache import checksum, say
from .errors import UsageError

CHECKSUMS = ".dojix-checksums"
BACKUP = ".dojix-backup"
SCRATCH = ".dojix-scratch-"
_LABEL = b"dojix-sha256:"
_DIGITS = 64
STAMP = _LABEL.decode() + "0" * _DIGITS
"""Room in a file for its own checksum."""
_SOURCES = (".v", ".f", ".core", ".vlt", ".sdc")
"""Tools look for these by suffix, and must not find two versions of one."""

Recogniser = Callable[[Path], bool]
"""Whether a file that has no checksum looks like one that Dojix writes."""


class Owner(Enum):
    """Who last wrote a file, which decides whether it may be replaced."""

    NOBODY = auto()
    DOJIX = auto()
    """It is just as Dojix wrote it."""
    UNSURE = auto()
    """It looks like Dojix's, but has no checksum to show whether it was changed."""
    USER = auto()


def header(pattern: bytes) -> Recogniser:
    """Recognises the files that start with a match."""

    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(4096), re.DOTALL))

    return matches


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """A temporary folder inside `folder`, from which a finished file can be renamed atomically."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=SCRATCH) as name:
        yield Path(name)


class _Stamp(NamedTuple):
    """The checksum that is embedded in a file."""

    offset: int
    stored: bytes
    computed: bytes
    """The SHA-256 of the rest of the file, in hexadecimal."""


def _stamp(path: Path) -> _Stamp | None:
    if not path.stat().st_size:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if (label := content.rfind(_LABEL)) < 0:
            return None
        start = label + len(_LABEL)
        rest = sha256(content[:start] + content[start + _DIGITS :])
        return _Stamp(start, content[start : start + _DIGITS], rest.hexdigest().encode())


def _fill_stamp(path: Path) -> bool:
    """Writes the file's checksum into its blank `STAMP`. Returns whether it had one."""
    stamp = _stamp(path)
    if not stamp or stamp.stored.strip(b"0"):
        return False
    with path.open("r+b") as file:
        file.seek(stamp.offset)
        file.write(stamp.computed)
    return True


@cache
def _announce_backup(folder: Path) -> None:
    """Tells the user where backups go, once for each folder."""
    say(f"Earlier files that may hold changes of yours have been moved to {folder}")


class Folder:
    """A folder of output. Change it only in a `with` block, which keeps other runs out.

    Names are relative to it. The folders below one `root` share a backup folder, which is there.
    """

    def __init__(self, path: Path, recognise: Recogniser | None = None, *, root: Path | None = None) -> None:
        self.path = path
        self._recognise = recognise
        self._root = root or path
        self._recorded = self._read_checksums()
        self._placed: set[str] = set()

    def __enter__(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(self.path, os.O_RDONLY)
        with suppress(OSError):  # NFS cannot lock a folder.
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._recorded = self._read_checksums()
        self._is_new = not self._recorded
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._write_checksums()
        finally:
            os.close(self._lock)

    def _read_checksums(self) -> dict[str, str]:
        if not (path := self.path / CHECKSUMS).is_file():
            return {}
        lines = (line.partition("  ") for line in os.fsdecode(path.read_bytes()).splitlines())
        inside = ((name, digits) for digits, _, name in lines if not {"/", ".."} & set(Path(name).parts))
        return {name: digits for name, digits in inside if (self.path / name).is_file()}

    def _write_checksums(self) -> None:
        """In the format of `sha256sum`."""
        lines = "".join(f"{digits}  {name}\n" for name, digits in sorted(self._recorded.items()))
        if not lines:
            (self.path / CHECKSUMS).unlink(missing_ok=True)
            return
        with scratch(self.path) as staging:
            (staging / CHECKSUMS).write_bytes(os.fsencode(lines))
            (staging / CHECKSUMS).replace(self.path / CHECKSUMS)

    @property
    def recorded(self) -> list[str]:
        """The files that its `CHECKSUMS` has."""
        return list(self._recorded)

    def owner(self, name: str) -> Owner:
        path = self.path / name
        if not os.path.lexists(path):
            return Owner.NOBODY
        if path.is_symlink() or not path.is_file():
            return Owner.USER
        if name in self._recorded:
            return Owner.DOJIX if checksum(path) == self._recorded[name] else Owner.USER
        if stamp := _stamp(path):
            return Owner.DOJIX if stamp.stored == stamp.computed else Owner.USER
        return Owner.UNSURE if self._recognise and self._recognise(path) else Owner.USER

    def destination(self, name: str) -> str:
        """That name, or another beside it if the user's file has it."""
        names = chain([name], (_alternative_name(name, number) for number in count(1)))
        return next(each for each in names if self.owner(each) is not Owner.USER)

    def place(self, staged: Path, name: str) -> Path:
        """Moves a finished file in from `scratch`, and returns where it went."""
        free = self.destination(name)
        if free != name:
            say(f"Kept {self.path / name}, which you wrote or changed. The new one is {self.path / free}")
        elif name.endswith(_SOURCES):
            self.remove(_alternative_name(name, 1))  # It was there only because the user's file had the name.
        if self.owner(free) is Owner.UNSURE:
            self.back_up(free)
        digits = None if _fill_stamp(staged) else checksum(staged)
        path = self.path / free
        path.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(path)
        self._placed |= {name, free}
        self._recorded.pop(free, None)
        if digits:
            self._recorded[free] = digits
        return path

    def place_all(self, staging: Path) -> dict[str, Path]:
        names = [str(path.relative_to(staging)) for path in sorted(staging.rglob("*")) if path.is_file()]
        return {name: self.place(staging / name, name) for name in names}

    def write(self, name: str, text: str) -> Path:
        with scratch(self.path) as staging:
            (staging / "text").write_text(text, encoding="utf-8", errors="surrogateescape")
            return self.place(staging / "text", name)

    def remove(self, name: str) -> bool:
        """Deletes Dojix's file, backs up a doubtful one, and keeps the user's. Returns whether it is gone."""
        owner = self.owner(name)
        if owner is Owner.UNSURE:
            self.back_up(name)
        elif owner is Owner.DOJIX:
            (self.path / name).unlink()
            self._recorded.pop(name, None)
        return owner is not Owner.USER

    def remove_earlier(self) -> None:
        """For a folder that holds one run: removes what an earlier run wrote and this one has not."""
        for name in sorted(str(path.relative_to(self.path)) for path in self.path.rglob("*")):
            if name in self._placed or any(part.startswith(".dojix-") for part in Path(name).parts):
                continue
            if name in self._recorded and not self.remove(name):
                say(f"Kept {self.path / name} from an earlier run, as you changed it")
            elif self._is_new and self.owner(name) is Owner.UNSURE:
                self.back_up(name)

    def back_up(self, name: str) -> None:
        """Moves a file to the backup folder, where nothing is ever replaced."""
        path = self.path / name
        backups = self._root / BACKUP
        first = backup = backups / path.relative_to(self._root)
        for number in count(2):
            if not os.path.lexists(backup):
                break
            backup = first.with_name(f"{first.name}.{number}")
        backup.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".core":
            (backups / "FUSESOC_IGNORE").touch()  # FuseSoC looks for cores in every folder below its root.
        path.rename(backup)
        _announce_backup(backups.absolute())


def _alternative_name(name: str, number: int) -> str:
    """The name with `.new`, `.new2` and so on: after a source's suffix, and before any other."""
    path = Path(name)
    mark = ".new" if number == 1 else f".new{number}"
    return name + mark if path.suffix in _SOURCES else str(path.with_suffix(mark + path.suffix))


def write(path: Path, text: str, recognise: Recogniser) -> Path:
    """Writes `text` to `path`, or beside it if that is the user's file. Returns where it went."""
    with Folder(path.parent, recognise) as folder:
        return folder.write(path.name, text)


@contextmanager
def named_file(path: Path, recognise: Recogniser) -> Iterator[Path]:
    """Gives a path to write to, and then moves that file to `path`, which the user chose."""
    path = path.resolve()
    with scratch(path.parent) as staging:
        yield staging / path.name
        with Folder(path.parent, recognise) as folder:
            if path.is_file() and not path.stat().st_size:  # As `mktemp` leaves one.
                path.unlink()
            folder.place(staging / path.name, path.name)


def check_named_file(path: Path, kind: str, recognise: Recogniser) -> None:
    """Refuses, before a long run, a path where `named_file` could not put its file."""
    real = path.resolve()
    if path.exists() and not path.is_file():
        raise UsageError(f"cannot write {kind} to {path}, which is not a file")
    if not real.parent.is_dir():
        raise UsageError(f"cannot write {kind} to {path}: {path.parent} is not a folder")
    try:
        if real.is_file() and real.stat().st_size:
            # An option whose file was forgotten takes the next word, which may be output of another kind.
            if not recognise(real):
                raise UsageError(f"{kind} would overwrite {path}, which is not one that Dojix wrote")
            if Folder(real.parent, recognise).owner(real.name) is Owner.USER:
                raise UsageError(f"{kind} would overwrite {path}, which has changed: delete or rename it")
        TemporaryFile(dir=real.parent).close()
    except OSError as error:
        raise UsageError(f"cannot write {kind} to {path}: {error.strerror}") from None
