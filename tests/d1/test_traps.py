"""Mistakes that C leaves undefined, and that the compiler's flags or the library make into faults."""

import re
from pathlib import Path

import numpy as np
import pytest

from dojix.sim import metal
from dojix.sim.d1.build import build
from dojix.sim.d1.scalar import run
from dojix.sim.programs.compiler import Options

HERE = "// Here."
PRELUDE = """#include <d1.h>
#define APART __attribute__((noinline)) static
volatile int one = 1;
char *volatile block, *volatile other;
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text):
    """The file, and the place of its marked line."""
    Path(name).write_text(text)
    return name, f"{name}:{text[: text.index(HERE)].count(chr(10)) + 1}"


def fault_of(name, text, level="2"):
    """What it printed, and the message. The marked line must be the first of the program's own in that."""
    source, place = written(name, PRELUDE + text)
    outcome = run(build([source], options=Options(level, extra=["-w"])), max_cycles=50_000)
    assert "faulted" in (outcome.failure or "")
    assert re.search(rf"{name}:\d+", outcome.failure)[0] == place, outcome.failure
    return outcome.output.decode(), outcome.failure


UNREACHABLE = {
    "no_return.cpp": f"""APART int f(int x) {{
        if (x == 2) return 0; {HERE}
    }}
    int main() {{ return f(one); }}""",
    "unreachable.c": f"""int main(void) {{
        if (one == 0) __builtin_unreachable();
        if (one == 1) __builtin_unreachable(); {HERE}
        if (one == 2) __builtin_unreachable();
    }}""",
    "trap.c": f"""int main(void) {{
        if (one == 0) __builtin_trap();
        if (one == 1) __builtin_trap(); {HERE}
        if (one == 2) __builtin_trap();
    }}""",
}


@pytest.mark.parametrize("level", ["0", "2"])
@pytest.mark.parametrize("name", UNREACHABLE)
def test_unreachable_code_traps(name, level):
    assert "unreachable" in fault_of(name, UNREACHABLE[name], level)[1].replace(name, "")


def test_code_that_is_deleted_as_undefined_traps():
    fault_of("a.c", f"int main(void) {{\nint* unset;\none = 2;\n*unset = 1; {HERE}\none = 3;\n}}")


def test_each_abort_keeps_its_line():
    fault_of("a.c", UNREACHABLE["trap.c"].replace("__builtin_trap", "abort"))


def test_a_literal_null_access_is_made_at_its_line():
    source, place = written("a.c", f"int main(void) {{\nint* p = 0;\n*p = 1; {HERE}\nreturn 0;\n}}")
    program = build([source])
    start, content, _ = program.segments[0]
    words = np.frombuffer(content, "<u4", len(content) // 4)
    stores = start + 4 * np.flatnonzero(words & 0xFE0F_FFFF == 0x2023)  # sw …, 0(zero)
    assert [program.line(pc) for pc in stores.tolist() if program.function(pc) == "main"] == [place]


def test_an_endless_loop_is_kept():
    source, place = written(
        "a.cpp", f"{PRELUDE}int main() {{ for (unsigned n = one; n != 2; n += 2); }} {HERE}"
    )
    assert re.search(f"had not finished.*{place}", run(build([source]), max_cycles=2000).failure, re.DOTALL)


BAD_POINTERS = {
    "stack": ("char local[64]; block = local + 16;", "malloc did not give this pointer"),
    "static": ("static char fixed[64]; block = fixed + 16;", "malloc did not give this pointer"),
    "beyond": ("block = (char*)0x7000000;", "malloc did not give this pointer"),
    "middle": ("block += 16;", "the pointer is into the middle of a block"),
    "misaligned": ("block += 1;", "the pointer is into the middle of a block"),
    "copied_header": (
        "memcpy(block, block - 16, 16); block += 16;",
        "the pointer is into the middle of a block",
    ),
    "twice": ("free(block);", "the block has been freed already"),
    "twice_merged": ("free(block); free(other); block = other;", "the block has been freed already"),
    "never_given": ("block = other + 4096;", "the pointer is into memory that is free"),
    "overran": ("block[64] = 1;", "something has written past the end of the block"),
    "overrun": ("memset(block, 0, 80); block = other;", "a block's header has been overwritten"),
}


@pytest.mark.parametrize(
    ("case", "call"),
    [
        *((case, "free(block)") for case in BAD_POINTERS),
        ("middle", "realloc(block, 8)"),
        ("twice", "realloc(block, 800)"),
    ],
)
def test_a_bad_pointer_faults_at_the_callers_line_even_in_a_tail_call(case, call):
    mistake, reason = BAD_POINTERS[case]
    text = f"""APART void release(void) {{
      {call}; {HERE}
    }}
    int main(void) {{ block = malloc(64); other = malloc(64); {mistake} release(); }}"""
    assert fault_of("a.c", text)[0].startswith(f"{call.partition('(')[0]}: {reason}")


def test_malloc_notices_an_overrun_into_free_memory():
    text = f"int main(void) {{\nblock = malloc(16);\nblock[20] = 1;\nother = malloc(16); {HERE}\n}}"
    assert fault_of("a.c", text)[0].startswith("malloc: a block's header has been overwritten")


def test_a_second_delete_faults_at_its_line():
    text = f"""APART void release() {{
      delete[] block; {HERE}
    }}
    int main() {{ block = new char[8]; release(); release(); }}"""
    assert fault_of("a.cpp", text)[0] == "free: the block has been freed already\n"


def test_a_format_that_is_not_valid_faults():
    output, _ = fault_of("a.c", f'int main(void) {{\nprintf("%y of %d", one); {HERE}\n}}')
    assert output == "printf: a conversion in this format is not valid: %y of %d\n"


def test_unreachable_code_traps_on_tensix(metal_device):
    text = f"void kernel_main() {{\nif (get_arg_val<int>(0)) __builtin_unreachable(); {HERE}\n}}"
    source, place = written("k.cpp", text)
    with metal_device() as device:
        program = metal.Program()
        program.reader(source, (0, 0), runtime_args=[1])
        with pytest.raises(metal.Fault, match=f"(?s)(?=.*unreachable)(?=.*{place})"):
            device.run(program)
