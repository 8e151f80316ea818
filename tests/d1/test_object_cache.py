"""A cached object is made again when anything that it was made from has changed."""

from pathlib import Path

import pytest

from dojix.sim import metal
from dojix.sim.d1.build import TARGET

BEFORE, AFTER = b"the first text", b"the second text"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_follows(compile_object, form="{}"):
    """As the file `input` changes, and changes back."""
    products = []
    for text in (BEFORE, AFTER, BEFORE):
        Path("input").write_text(form.format(text.decode()))
        products.append(compile_object())
        assert text in products[-1].read_bytes()
    assert products[0] == products[2]


@pytest.mark.parametrize(
    ("name", "text", "form"),
    [
        ("a.S", '#define NAME "input"\n.incbin NAME', "{}"),
        ("a.s", '.INCBIN "input"', "{}"),
        ("a.s", '.include "input"', '.ascii "{}"'),
        ("a.s", '.include "inner.s"', "{}"),
        ("a.c", 'asm(".incbin \\"input\\"");', "{}"),
        ("a.cpp", '#define DO(what) "." #what " \\"input\\""\nasm(DO(incbin));', "{}"),
        ("a.c", 'char text[] = {\n#embed "input"\n};', "{}"),
    ],
)
def test_on_the_d1(name, text, form):
    Path(name).write_text(text + "\n")
    Path("inner.s").write_text('.incbin "input"\n')
    assert_follows(lambda: TARGET.cached_object(Path(name), ["-w"]), form)


def test_a_file_of_flags():
    Path("a.s").write_text(".word 0\n")
    assert_follows(lambda: TARGET.cached_object(Path("a.s"), ["@input"]), "-Wa,-defsym,'{}=1'")


def test_the_hosts_headers_are_not_searched(monkeypatch):
    Path("host").mkdir()
    Path("host/stdint.h").write_text("#error the host's\n")
    Path("a.c").write_text("#include <stdint.h>\nint8_t found;\n")
    monkeypatch.setenv("CPATH", "host")
    assert b"found" in TARGET.cached_object(Path("a.c"), []).read_bytes()


@pytest.mark.parametrize(
    ("declaration", "defines"),
    [
        ('asm(".data\\n.balign 4\\nvalue: .incbin \\"input\\"\\n.text");', {}),
        ("asm(TEXT);", {"TEXT": '".data\\n.balign 4\\nvalue: .incbin \\"input\\"\\n.text"'}),
        ("#include <wrapper.h>", {}),
    ],
    ids=["incbin", "incbin_in_a_define", "include_next"],
)
def test_on_tensix(metal_device, declaration, defines):
    for folder, text in (("first", "#include_next <other.h>"), ("second", "")):
        Path(folder).mkdir()
        Path(folder, "wrapper.h").write_text(text)
    Path("k.cpp").write_text(
        f'extern "C" int value;\n{declaration}\nvoid kernel_main() {{ *get_arg_val<int*>(0) = value; }}\n'
    )
    with metal_device() as device:
        out = device.buffer(4, memory="l1")
        for value in (111, 222):
            Path("input").write_bytes(value.to_bytes(4, "little"))
            Path("second/other.h").write_text(f"int value = {value};")
            program = metal.Program()
            program.reader("k.cpp", (0, 0), defines=defines, includes=["first", "second"], runtime_args=[out])
            device.run(program)
            assert out.read("uint32").tolist() == [value]
