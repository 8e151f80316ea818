"""Compiles and runs a D1 program on the host, whose C library is the reference."""

import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from dojix.sim.programs.compiler import zig

FIXTURES = Path(__file__).parents[1] / "fixtures/programs"
_FLAGS = ("-O1", "-w", "-UNDEBUG", "-ffp-contract=off", "-fno-builtin", "-I", FIXTURES / "host")
# The compiler would otherwise link its own soft float and mathematics, which are what the D1 has.
_LIBRARIES = ("-rtlib=none", "-l:libgcc_s.so.1", "-lm")


@cache
def on_host(source, threads=1, defines=()):
    """What it prints."""
    with TemporaryDirectory() as folder:
        product, definitions = Path(folder) / source.stem, (f"-D{define}" for define in defines)
        zig("cc", *_FLAGS, *definitions, source, FIXTURES / "host/host.c", *_LIBRARIES, "-o", product)
        return subprocess.run([product, str(threads)], check=True, capture_output=True, timeout=600).stdout
