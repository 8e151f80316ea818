"""Makes `.venv/` for the Makefile: `python3 bootstrap.py [nn|dev]`. Uses the standard library alone."""

import fcntl
import hashlib
import itertools
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
STAMP = VENV / "dojix-ready"
CONTENTS = VENV / "dojix-contents"
BACKUP = ROOT / ".dojix-backup"


def fingerprint() -> str:
    """Changes when the dependencies do, or when the checkout moves, which breaks a virtual environment."""
    inputs = [bytes(ROOT), *((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))]
    return hashlib.sha256(b"\0".join(inputs)).hexdigest()


def contents() -> str:
    """Changes when anything is installed in the environment, or edited there."""
    digest = hashlib.sha256()
    for folder, folders, names in os.walk(VENV):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for path in sorted({Path(folder, name) for name in names} - {STAMP, CONTENTS}):
            status = path.lstat()
            digest.update(
                bytes(path.relative_to(VENV)) + f" {status.st_size} {status.st_mtime_ns}\n".encode()
            )
    return digest.hexdigest()


def is_ours() -> bool:
    """Whether the environment is just as this script left it."""
    return not VENV.is_symlink() and CONTENTS.is_file() and CONTENTS.read_bytes() == contents().encode()


def back_up() -> None:
    BACKUP.mkdir(exist_ok=True)
    backup = next(path for n in itertools.count(1) if not os.path.lexists(path := BACKUP / f"venv-{n}"))
    VENV.rename(backup)
    print(f"The earlier .venv/ may hold changes of yours, so it has been moved to {backup}", file=sys.stderr)


def ensure(*, dev: bool, nn: bool = False) -> None:
    extras = ["nn", "dev"] if dev else ["nn"] if nn else []  # Each includes those before it.
    wanted = [fingerprint(), *extras]
    present = (
        STAMP.read_text(encoding="utf-8").split() if STAMP.exists() and (VENV / "bin/python").exists() else []
    )
    if present[: len(wanted)] == wanted:
        return
    purpose = " for development" if dev else " for neural networks" if nn else ""
    print(f"Installing Python packages into .venv/{purpose}", file=sys.stderr)
    afresh, ours = present[:1] != wanted[:1], not os.path.lexists(VENV) or is_ours()
    python = Path(sys.executable).resolve()  # If the environment is active, this script runs from it.
    if afresh and not ours:
        back_up()
    # The stamp is absent while pip works, so an interrupted install is started afresh.
    STAMP.unlink(missing_ok=True)
    pip = [
        VENV / "bin/python",
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        "--disable-pip-version-check",
    ]
    try:
        if afresh:
            subprocess.run([python, "-m", "venv", "--clear", VENV], check=True)
        project = f".[{extras[-1]}]" if extras else "."
        subprocess.run([*pip, "-c", "constraints.txt", "-e", project], cwd=ROOT, check=True)
    finally:
        if (afresh or ours) and VENV.is_dir():
            CONTENTS.write_text(contents(), encoding="utf-8")
    STAMP.write_text(" ".join(wanted), encoding="utf-8")


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this file is what runs on an older Python
        sys.exit(
            f"Dojix needs Python 3.11 or later, not {sys.version.split()[0]}: try make PYTHON=python3.11"
        )
    try:
        with (ROOT / ".venv.lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            ensure(dev="dev" in sys.argv[1:], nn="nn" in sys.argv[1:])
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Could not set up .venv/: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
