"""Makes `.venv/` for the Makefile: `python3 bootstrap.py [dev]`. Uses the standard library alone."""

import fcntl
import hashlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
STAMP = VENV / "dojix-ready"


def fingerprint() -> str:
    """Changes when the dependencies do, or when the checkout moves, which breaks a virtual environment."""
    inputs = [bytes(ROOT), *((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))]
    return hashlib.sha256(b"\0".join(inputs)).hexdigest()


def ensure(*, dev: bool) -> None:
    wanted = [fingerprint(), "dev"] if dev else [fingerprint()]
    present = STAMP.read_text().split() if STAMP.exists() and (VENV / "bin/python").exists() else []
    if present[: len(wanted)] == wanted:
        return
    print(f"Installing Python packages into .venv/{' for development' if dev else ''}", file=sys.stderr)
    # The stamp is absent while pip works, so an interrupted install is started afresh.
    STAMP.unlink(missing_ok=True)
    if present[:1] != wanted[:1]:
        subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
    pip = [
        VENV / "bin/python",
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        "--disable-pip-version-check",
    ]
    subprocess.run([*pip, "-c", "constraints.txt", "-e", ".[dev]" if dev else "."], cwd=ROOT, check=True)
    STAMP.write_text(" ".join(wanted))


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this file is what runs on an older Python
        sys.exit(
            f"Dojix needs Python 3.11 or later, not {sys.version.split()[0]}: try make PYTHON=python3.11"
        )
    try:
        with (ROOT / ".venv.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            ensure(dev="dev" in sys.argv[1:])
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Could not set up .venv/: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
