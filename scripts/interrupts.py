"""Ctrl-C while modules are being imported."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 128 + signal.SIGINT


@contextmanager
def exiting_at_ctrl_c() -> Iterator[None]:
    """Exits at once on Ctrl-C. An import may swallow a KeyboardInterrupt, or turn it into another error."""

    def stop(*_: object) -> None:
        os.write(2, b"dojix: interrupted\n")
        os._exit(INTERRUPTED)

    before = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, before if before == signal.SIG_IGN else stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
