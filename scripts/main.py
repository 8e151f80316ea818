"""The command's entry point. It imports little, so that it is ready for Ctrl-C before the rest is loaded."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

from ..sim.tools.errors import ToolError, UsageError
from .interrupts import INTERRUPTED, exiting_at_ctrl_c


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 for success, 1 for a failed check or tool, and 2 for a wrong call."""
    # Unwinding, as for Ctrl-C, stops the tool that is running.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    gc.set_threshold(100_000)  # A netlist is millions of small objects, and few are garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # As stderr does, for a locale that lacks "×".
    try:
        with exiting_at_ctrl_c():
            from .verbs import parse

            arguments = parse(sys.argv[1:] if argv is None else argv)
        status = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # As in `dojix list sram | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        message = "interrupted"
        status = INTERRUPTED
    except UsageError as error:
        message = str(error).replace("\n", "\\n")
        status = 2
    except (ToolError, ModuleNotFoundError) as error:  # The second is for an extra that is not installed.
        message = str(error)
        status = 1
    except MemoryError as error:
        message = f"out of memory: {error}".removesuffix(": ")
        status = 1
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        status = 1
    except RuntimeError as error:
        if "can't start new thread" not in str(error):  # Python has no class of error for it.
            raise
        message = "out of memory or of processes: a thread could not start"
        status = 1
    sys.stderr.write(f"dojix: {message}\n")  # One write, as threads share it.
    return status
