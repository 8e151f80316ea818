"""The disassembler, and the parts of the engine that a program's run uses."""

import numpy as np
import pytest

from dojix.hw.config import RouterConfig
from dojix.hw.riscv.isa import Form, Unit, instructions
from dojix.hw.tensix.riscv.isa import in_program
from dojix.sim.engine.native import Engine, Topology
from dojix.sim.programs.compiler import Target, link
from dojix.sim.programs.disassembler import disassemble
from dojix.sim.programs.elf import Executable
from dojix.sim.tools.errors import UsageError
from dojix.sim.traffic import router_design

START = 1 << 21


@pytest.mark.parametrize("xlen", [32, 64])
def test_the_assembler_turns_the_text_back_into_the_word(tmp_path, xlen):
    rng = np.random.default_rng(xlen)
    rows = [row for row in instructions(xlen) if row.unit != Unit.CUSTOM and row.form != Form.BARE] * 20
    words = [row.match | int(rng.integers(1 << 32)) & ~row.mask for row in rows] + [0x73, 0x10500073, 0]
    lines = [".globl _start", ".option exact", "_start:"]
    for number, word in enumerate(words):
        pc = START + 4 * number
        text = disassemble(word, pc, xlen)
        if number < len(rows) and rows[number].form in (Form.BRANCH, Form.JUMP):
            text, _, target = text.rpartition(" ")
            text += f" {int(target, 16) - pc}"
        lines.append(text)
    (tmp_path / "all.s").write_text("\n".join(lines) + "\n")
    (tmp_path / "link.ld").write_text(f"SECTIONS {{ . = {START}; }}")
    objects = Target(xlen, "ma").compile([tmp_path / "all.s"], [], tmp_path)
    link(objects, tmp_path / "link.ld", {}, tmp_path / "all")
    assert sum(line.startswith(".word") for line in lines) == 1
    assert (
        np.frombuffer(Executable.read(tmp_path / "all", xlen).segments[-1].content, "<u4").tolist() == words
    )


def test_only_tensix_has_vector_instructions_in_its_programs():
    multiply_add = in_program(0x8401_2340)
    assert disassemble(multiply_add, 0, 32) == "sfpmad va=1, vb=2, vc=3, vd=4"
    assert disassemble(in_program(0x7013_E040), 0, 32) == "sfpload vd=1, mod=3, modifier=7, address=64"
    assert disassemble(in_program(0x8F00_0000), 0, 32) == "sfpnop"
    assert disassemble(in_program(0x6F00_0000), 0, 32) == ".word 0xbc000001"
    assert disassemble(multiply_add, 0, 64) == ".word 0x10048d02"


def test_a_recorded_stream_gives_each_beat_once_with_its_cycle():
    topology = Topology()
    node = topology.add(router_design(RouterConfig(data_bytes=9, header_bits=16, slots=3)), columns=1, rows=1)
    with Engine(topology) as engine:
        engine.record(node, "local_out_flit")
        seen = []
        for data in (1 << 70, None, 5, None, None, None):
            engine.set(node, "local_in_flit_valid", data is not None)
            engine.set(node, "local_in_flit_data", data or 0)
            engine.run(1)
            if engine.get(node, "local_out_flit_valid"):
                seen.append((engine.cycle, engine.get(node, "local_out_flit_data")))
        assert list(engine.slices(1000, 10))[-1] < 20
        beats = engine.drain(node, "local_out_flit")
        assert [(beat["cycle"], int.from_bytes(beat["data"], "little")) for beat in beats] == seen
        assert [data for _, data in seen] == [1 << 70, 5]
        assert len(engine.drain(node, "local_out_flit")) == 0
        with pytest.raises(UsageError, match="unknown output stream"):
            engine.record(node, "local_in_flit")
        with pytest.raises(UsageError, match="not being recorded"):
            engine.drain(node, "east_out_flit")
