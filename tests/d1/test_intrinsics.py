"""The intrinsics, the ISA page and the disassembler agree with the ISA table."""

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from dojix.hw.d1.isa import FIELDS, TABLE, lookup
from dojix.sim.d1.build import TARGET
from dojix.sim.d1.intrinsics import arguments, forms
from dojix.sim.d1.manual import generated
from dojix.sim.programs.compiler import CompileError
from dojix.sim.programs.disassembler import REGISTERS, SCALAR_OPERANDS, disassemble, mnemonic


def custom_words(tmp_path, name, text, level="2"):
    (tmp_path / name).write_text(f"#include <d1.h>\n{text}\n")
    (product,) = TARGET.compile([tmp_path / name], [f"-O{level}", "-Wall", "-Werror"], tmp_path)
    with product.open("rb") as file:
        code = b"".join(
            part.data() for part in ELFFile(file).iter_sections() if part.name.startswith(".text")
        )
    return [word for word in np.frombuffer(code, "<u4").tolist() if lookup(word)]


def every_form():
    rng = np.random.default_rng(1)
    for row in TABLE.values():
        for form in forms(row):
            yield row, {name: int(rng.integers(1 << FIELDS[name].width)) for name in row.operands} | form


def test_generated_files_are_current(root):
    for path, text in generated(root).items():
        assert path.read_text() == text, f"{path} is stale: run python -m dojix.sim.d1.manual"


@pytest.mark.parametrize(("name", "level"), [("all.c", "0"), ("all.c", "2"), ("all.cpp", "0")])
def test_every_intrinsic_compiles_to_its_instruction(tmp_path, name, level):
    cases, calls = list(every_form()), []
    for row, operands in cases:
        passed = (key if key in SCALAR_OPERANDS else str(operands[key]) for key in arguments(row))
        calls.append(f"{'*out = ' * ('rd' in operands)}{mnemonic(row, operands)}({', '.join(passed)});")
    text = "\n".join(["void all(const char* rs1, int rs2, volatile uint64_t* out) {", *calls, "}"])
    for word, (row, operands) in zip(custom_words(tmp_path, name, text, level), cases, strict=True):
        found = row.fields(word)
        scalars = {key: found[key] for key in SCALAR_OPERANDS if key in found}
        assert word == row.encode(**operands | scalars)
        assert all(scalars.values())
        if level == "2":
            assert [REGISTERS[found.get(key, n)] for key, n in (("rs1", 10), ("rs2", 11))] == ["a0", "a1"]


def test_assembly_has_them_too(tmp_path):
    cases, calls = list(every_form()), []
    for row, operands in cases:
        keys = ["rd"] * ("rd" in operands) + arguments(row)
        passed = (REGISTERS[operands[key]] if key in SCALAR_OPERANDS else str(operands[key]) for key in keys)
        calls.append(f"{mnemonic(row, operands)}({', '.join(passed)})")
    words = custom_words(tmp_path, "all.S", "\n".join([*calls, "ret"]))
    assert words == [row.encode(**operands) for row, operands in cases]


def test_a_template_may_choose_the_registers(tmp_path):
    text = "template <int N> void f() { vfadd(N, N + 1, 0); }\ntemplate void f<4>();"
    assert custom_words(tmp_path, "t.cpp", text) == [TABLE["vfadd"].encode(vd=4, va=5, vb=0, masked=0)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.c", "void f(void) { vfadd(32, 0, 0); }", "vfadd: vd must be a constant from 0 to 31"),
        ("a.c", "void f(char* p) { vload_8(0, p, -1); }", "vload: lines must be a constant from 0 to 31"),
        ("a.cpp", "void f(int n) { mclear(n); }", "mclear: set must be a constant from 0 to 7"),
        ("a.c", "void f(void) { vsplat_32(0, 1.5f); }", "use vsplatf"),
        ("a.S", "vloadf(0, a0, 0, 16)", "vloadf: format must be a constant from 0 to 15"),
    ],
)
def test_a_wrong_operand_is_one_clear_error(tmp_path, name, text, message):
    with pytest.raises(CompileError, match=message) as error:
        custom_words(tmp_path, name, text)
    assert str(error.value).count("error:") == 1


def test_the_disassembler_names_the_intrinsic():
    def text(name, **operands):
        return disassemble(TABLE[name].encode(**operands), 0)

    assert text("vload", vd=3, rs1=10, lines=2, size=1, masked=1) == "vload_16_m v3, a0, 2"
    assert text("mma", set=1, va=2, vb=4, format=1, format_b=3) == "mma c1, v2, v4, f1, f3"
    assert text("sem_take", rd=10, rs1=11, rs2=0) == "d1_sem_take a0, a1, zero"
    assert len({disassemble(row.encode(**operands), 0).split()[0] for row, operands in every_form()}) == sum(
        len(forms(row)) for row in TABLE.values()
    )
