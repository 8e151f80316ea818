"""Runs a host program as a child process, and leaves none behind."""

import os
import signal
import socket
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .connection import serve
from .session import Session

_GRACE_SECONDS = 2
"""For a host to act on SIGTERM, before it is killed."""


def _stop(host: subprocess.Popen[bytes]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        host.send_signal(number)
        with suppress(subprocess.TimeoutExpired):
            host.wait(_GRACE_SECONDS)


def run_host(executable: Path, argv: Sequence[str], session: Session) -> int:
    """Serves it to its end, with this process's standard streams. Returns its status, or minus its signal."""
    ours, theirs = socket.socketpair()

    def hang_up_at_its_end(host: subprocess.Popen[bytes]) -> None:
        """A process that it started may still hold its end of the socket."""
        host.wait()
        with suppress(OSError):
            ours.shutdown(socket.SHUT_RDWR)

    with ours:
        with theirs:
            host = subprocess.Popen(
                argv,
                executable=executable.absolute(),
                pass_fds=[theirs.fileno()],
                env=os.environ | {"DOJIX_METAL_SOCKET": str(theirs.fileno())},
            )
        try:
            threading.Thread(target=hang_up_at_its_end, args=[host], daemon=True).start()
            serve(ours, session)
            return host.wait()
        finally:
            _stop(host)
