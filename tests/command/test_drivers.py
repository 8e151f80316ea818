"""The C files that come with a peripheral. Its testbench runs the driver against the RTL."""

from pathlib import Path

import pytest

from dojix.sim import drivers
from dojix.sim.programs.compiler import ZIG_LIBRARY, zig

WARNINGS = ("-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror")
HOSTS = [
    ("riscv32-unknown-elf", "c", "c99"),
    ("thumbv7m-none-eabi", "c", "c99"),
    ("aarch64-none-elf", "c++", "c++17"),
    ("x86_64-unknown-elf", "c", "c17"),
]


@pytest.mark.parametrize("block", drivers.PERIPHERALS)
def test_the_emitted_driver_is_the_tested_one_and_compiles_for_other_hosts(dojix, block):
    assert dojix("verilog", block, "--preset", "tiny", "-o", "rtl").status == 0
    for name, text in drivers.files(block).items():
        assert Path("rtl", name).read_text().startswith(text)
    for target, language, standard in HOSTS:
        flags = (f"--target={target}", "-ffreestanding", "-nostdinc", "-isystem", ZIG_LIBRARY / "include")
        source = ("-x", language, f"-std={standard}", f"rtl/{block}_driver.c")
        zig("clang", *flags, *WARNINGS, "-O2", "-c", *source, "-o", "driver.o")


def test_a_driver_that_the_user_changed_is_kept(tmp_path):
    drivers.export(["d1_bridge"], tmp_path)
    mine = tmp_path / "dojix_io.h"
    mine.write_text(changed := "#define DOJIX_BARRIER()\n" + mine.read_text())
    drivers.export(["d1_bridge"], tmp_path)
    assert mine.read_text() == changed
    assert {path.name for path in tmp_path.iterdir()} == {*drivers.files("d1_bridge"), "dojix_io.new.h"}
