"""DPRINT with a format, on the RTL."""

import pytest
from metal_scenes import GRID, VALUES, Scenes

from dojix.sim import metal


@pytest.fixture(scope="module")
def scenes(metal_device):
    return Scenes(metal_device(GRID), "formats")


def test_scalars_print_as_the_fmt_library_prints_them(scenes):
    assert scenes.run("scalars", number=12).prints == [
        f"12 -12 {12 << 40} -3 true",
        "c 0XC 014 0b1100 a 97 0",
        "[   1] [2***] [  3  ] [+0004] [text  ]",
        "0.1 2 1e+100 3.14 1.23e+03 -5.000000e-01 0x1.8p+1",
        "-2.5 3 -1",
        "{0x1230} and a stream",
    ]


def test_enumerators_print_by_name(scenes):
    assert scenes.run("enums", number=12).prints == [
        "Unset paint::Colour::Green     Red (paint::Colour)12",
        "TOP | FAR, paint::Edges::LEFT | (paint::Edges)12, ONE",
        "paint::Colour Bfp8_b",
    ]


def test_a_field_applies_to_each_element_of_a_slice_or_an_array(scenes):
    rows = VALUES[15:17, 14:20:2]
    assert scenes.run("sequences").prints == [
        *(" ".join(f"{value:5.1f}" for value in row) for row in rows),
        *(" ".join(f"{value:g}" for value in row) for row in rows),
        "0xc07f 0x4080 0x1 0xffff |7",
        "1 0 -1 -1 |-1.5 3 ",
    ]


def test_the_forms_for_one_processor_take_a_format_or_a_statement(scenes):
    said = {}
    for line in scenes.run("who", number=3).prints:
        said.setdefault(line.processor.name, []).append(line)
    assert said == {
        "NCRISC": ["NoC 0", "{reader}", "data 0"],
        "UNPACK": ["unpack 3", "first"],
        "MATH": ["math", "stream", "second"],
        "PACK": ["pack", "third"],
    }


@pytest.mark.parametrize(
    "mistakes",
    [
        {
            'DPRINT("{} {}", 1)': "too few arguments",
            'DPRINT("{1}", 1, 2)': "an argument that its format does not print",
            'DPRINT("{:x}", 1.0f)': "does not suit its argument's type",
            'DPRINT("{0} {}", 1)': "mixes {} with numbered fields",
        },
        {
            'DPRINT_DATA0("{ ")': "not well formed",
            'DPRINT("{}", SliceRange{})': "cannot format this type",
            "get_local_cb_interface(0).fifo_limit = 0": "no setter defined for property 'fifo_limit'",
        },
        {
            "NOC_CMD_BUF_WRITE_REG(0, write_cmd_buf, NOC_CTRL, 0)": "a kernel may only set NOC_CTRL",
            "noc_fast_atomic_increment(0, 3, 0, 1, 1, 7, false)": "wraps only at 32 bits",
        },
    ],
)
def test_what_cannot_be_done_is_a_compile_error(scenes, tmp_path, mistakes):
    (path := tmp_path / "kernel.cpp").write_text("void kernel_main() {\n" + ";\n".join([*mistakes, "}"]))
    program = metal.Program()
    program.reader(path, (0, 0))
    with pytest.raises(metal.CompileError) as error:
        scenes.device.run(program)
    assert [text for text in mistakes.values() if text not in str(error.value)] == []
