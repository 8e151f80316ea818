"""`dojix run`, as a user calls it."""

import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import pywellen

from dojix.sim.programs.compiler import zig

SUMMARY = r"(\d+) cycles, (\d+) instructions, IPC (\d\.\d\d)\n$"
SMALL = ("--preset", "tiny", "--set", "ecc=true")


def assert_refused(result, reason):
    assert (result.status, result.out) == (2, "")
    assert reason in result.err.splitlines()[-1]


def test_the_example(dojix, root):
    result = dojix("run", root / "examples/hello.c", "--threads", 4)
    assert (result.status, result.out) == (0, "".join(f"Hello from thread {n} of 4\n" for n in range(4)))
    cycles, instructions, ipc = re.search(SUMMARY, result.err).groups()
    assert f"{int(instructions) / int(cycles):.2f}" == ipc


def test_output_is_exact_and_comes_while_the_program_runs(tmp_path):
    source = tmp_path / "a.c"
    source.write_text("#include <d1.h>\nint main() { for (int n = 0; n < 256; n++) putchar(n); for (;;); }")
    command = [Path(sys.executable).with_name("dojix"), "run", source, "--max-cycles", str(10**12)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.read(256) == bytes(range(256))
        finally:
            process.terminate()


@pytest.mark.parametrize(
    ("body", "threads", "status"),
    [("return 42;", 1, 42), ("exit(-1);", 1, 255), ("return thread_id() ? 9 - thread_id() : 256;", 3, 8)],
)
def test_the_status_is_the_programs(run, body, threads, status):
    assert run(body, "--threads", threads).status == status


def test_what_a_thread_knows(run):
    body = """static volatile int zeros[100]; uint64_t start = cycles();
    assert(!zeros[99] && cycles() > start);
    long stack = (long)&start / 4096;
    printf("%d %d %d %d %d %ld\\n", thread_id(), thread_count(), node_x(), node_y(), made, stack);"""
    before = "volatile int made; __attribute__((constructor)) void make(void) { made++; }"
    result = run(body, "--threads", 3, "--stack", 4096, before=before)
    assert sorted(result.out.splitlines()) == [f"{n} 3 0 0 1 {n}" for n in range(3)]


def test_long_lines_of_several_threads_do_not_mix(run):
    result = run('for (int n = 0; n < 3; n++) printf("%0300d\\n", thread_id());', "--threads", 4)
    assert sorted(result.out.splitlines()) == [f"{n // 3:0300d}" for n in range(12)]


def test_the_heap_runs_out_and_freed_blocks_merge(run):
    body = """void* volatile blocks[20]; int count = 0;
    while ((blocks[count] = malloc(100000))) count++;
    for (int n = 0; n < count; n++) free(blocks[n * 3 % count]);
    printf("%d %d %d", count, !!malloc(100000 * count), !!calloc(1ul << 63, 2));"""
    assert run(body, "-O0").out == "11 1 0"


def test_several_sources_with_options_and_awkward_names(dojix):
    Path("-my headers").mkdir()
    Path("-my headers/b.h").write_text('extern "C" int twice(int), strlen(int);')
    Path("-main file.cpp").write_text(
        '#include "b.h"\nint main() { return twice(N) + F(1) + __OPTIMIZE_SIZE__; }'
    )
    Path("@twice.S").write_text(".globl twice\ntwice: add a0, a0, a0\nret\n")
    Path("twice.S").write_text("--no-such-option")
    result = dojix(
        "run", "-I./-my headers", "-DN=20", "-D", "F(x)=x+1", "-Os", "--", "-main file.cpp", "@twice.S"
    )
    assert result.status == 43, result.err


def test_a_program_may_define_what_the_library_does(run):
    before = "size_t strlen(const char* text) { return 2; }"
    assert (
        run('char text[9], *volatile from = "four"; puts(strcpy(text, from));', "-O0", before=before).out
        == "fo\n"
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [("return nothing;", "a.c:3:8: error: use of undeclared"), ("void f(void); f();", "undefined symbol: f")],
)
def test_a_compile_error_shows_the_compilers_message(run, body, message):
    result = run(body)
    assert (result.status, result.out) == (1, "")
    assert message in result.err


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("*(volatile int*)0x7000000 = 1;", "out-of-range access to address 0x7000000"),
        ('asm volatile("lw t0, 0x102(zero)" ::: "t0");', "misaligned access to address 0x102"),
        ('asm volatile(".insn 4, 0xb");', "illegal instruction 0x0000000b"),
        ("((void (*)(void))0x102)();", "misaligned jump to address 0x102"),
    ],
)
def test_a_fault_ends_the_run_and_is_located(run, statement, cause, level):
    result = run(f'while (thread_id() == 0) cycles();\nputs("before");\n{statement}', "--threads", 2, level)
    assert (result.status, result.out) == (1, "before\n")
    assert re.search(f"thread 1: {cause}, PC 0x[0-9a-f]+ in main at a.c:5\n", result.err)
    assert "thread 0: running" in result.err
    assert int(re.search(SUMMARY, result.err)[1]) < 5000


def test_a_failed_assertion_shows_its_caller(run):
    result = run("assert(thread_id() == 1);")
    assert (result.status, result.out) == (1, "a.c:3: main: assertion failed: thread_id() == 1\n")
    assert re.search(
        r"in (abort|__assert_fail).*called from PC \w+ in main at a.c:3\n", result.err, re.DOTALL
    )


def test_a_stack_overflow_faults_and_a_larger_stack_cures_it(run):
    body = "volatile char large[200000]; large[0] = 5; return large[0];"
    assert "overflow of its stack, which has 131072 bytes" in run(body, "-O0").err
    assert run(body, "-O0", "--stack", 210000).status == 5


def test_a_runaway_shows_where_each_thread_was(run):
    body = "if (thread_id() == 1) return 3;\nif (thread_id() == 2) barrier();\nfor (;;);"
    result = run(body, "--threads", 3, "--max-cycles", 2500)
    assert result.status == 1
    assert re.search(
        r"limit of 2500 cycles.*\n  thread 0: running, PC \w+ in main at a.c:5\n"
        r"  thread 1: exited with status 3\n"
        r"  thread 2: waits in barrier\(\) for the other threads, PC \w+ in main at a.c:4\n",
        result.err,
    )


def test_a_deadlock_ends_at_once(run):
    result = run("if (thread_id()) barrier();", "--threads", 2, "--max-cycles", 10**12)
    assert result.status == 1
    assert "deadlock" in result.err
    assert "thread 1: waits in barrier()" in result.err


OWN_START = """.globl _start
_start: li a0, 6
  li a1, 7
  mul a2, a0, a1
  sh a2, 64(zero)
  lh a3, 64(zero)
  csrw D1_CSR_EXIT, a3
"""


def test_the_trace_lists_each_instruction_with_its_result(dojix):
    Path("a.S").write_text(OWN_START)
    result = dojix("run", "a.S", "--trace")
    assert (result.status, result.out) == (42, "")
    lines = [" ".join(line.split()[4:]) for line in result.err.splitlines() if " t0 " in line]
    assert lines == [
        "addi a0, zero, 6 a0=0x6",
        "addi a1, zero, 7 a1=0x7",
        "mul a2, a0, a1 a2=0x2a",
        "sh a2, 64(zero) [0x40]=0x2a",
        "lh a3, 64(zero) a3=0x2a [0x40]",
        "csrrw zero, 0x801, a3",
    ]


def test_the_trace_of_several_threads_misses_nothing(dojix, root):
    result = dojix("run", root / "examples/hello.c", "--threads", 4, "--trace")
    lines = re.findall(r"(?m)^ *\d+ t\d .*", result.err)
    assert len(lines) == int(re.search(SUMMARY, result.err)[2])
    assert all(re.search(r"  \w+=0x", line) for line in lines if re.search(r"  l[bhwd]u? ", line))


def test_waves_cover_their_window_on_a_small_core_with_ecc(dojix, root):
    window = ("--waves", "--window", "100:150", "-o", "out")
    result = dojix("run", root / "examples/hello.c", "--threads", 2, *window, *SMALL)
    assert result.out == "Hello from thread 0 of 2\nHello from thread 1 of 2\n", result.err
    assert "gtkwave out/node_0.gtkw" in result.err
    assert Path("out/node_0.gtkw").exists()
    now = pywellen.Waveform("out/node_0.fst")["dojix_d1_scalar.now"]
    assert [value for _, value in now.signal] == list(range(100, 150))


def test_a_saved_elf_runs_again(run, dojix):
    first = run('puts("kept");', "--save-elf", "a.elf")
    again = dojix("run", "a.elf")
    assert (again.out, again.err.splitlines()[-1]) == ("kept\n", first.err.splitlines()[-1])
    assert_refused(dojix("run", "a.elf", "--threads", 2), "stacks for 1 of 2 threads")
    assert_refused(dojix("run", "a.elf", "a.c"), "runs alone")


def foreign_elf(target, *flags):
    Path("b.c").write_text("void _start(void) {\n__builtin_trap();\n}")
    zig("clang", f"--target={target}", *flags, "-c", "b.c", "-o", "b.o")
    zig("ld.lld", "b.o", "-o", "b.elf")
    return Path("b.elf")


@pytest.mark.parametrize(
    ("debugging", "place"), [("-gdwarf-5", "in _start at b.c:2"), ("-g0", "in _start\n")]
)
def test_an_elf_from_elsewhere_runs(dojix, debugging, place):
    result = dojix("run", foreign_elf("riscv64", "-march=rv64im", "-O2", debugging))
    assert result.status == 1
    assert place in result.err


@pytest.mark.parametrize(
    ("target", "flags", "reason"),
    [
        ("x86_64-linux", (), "another machine: x64"),
        ("riscv32", ("-march=rv32im",), "32-bit RISC-V"),
        ("riscv64", ("-march=rv64imc",), "compressed"),
        ("riscv64", ("-march=rv64imfd", "-mabi=lp64d"), "floating-point"),
    ],
)
def test_an_unsuitable_elf_is_refused(dojix, target, flags, reason):
    assert_refused(dojix("run", foreign_elf(target, *flags)), reason)


def test_a_damaged_elf_is_refused(dojix):
    path = foreign_elf("riscv64", "-march=rv64im")
    assert_refused(dojix("run", "b.o"), "not a statically linked executable")
    whole = path.read_bytes()
    for content, reason in (
        (b"", "not an ELF file"),
        (whole[:30], "damaged"),
        (whole[:300], "damaged"),
        (whole[:24] + struct.pack("<Q", 2) + whole[32:], "entry point"),
    ):
        path.write_bytes(content)
        assert_refused(dojix("run", path), reason)


def test_a_program_too_large_is_refused(run):
    assert_refused(run("return large[5];", before="volatile char large[2 << 20];"), "too large for the SRAM")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--threads", 5), "threads must be 1 to 4"),
        (("--threads", 3, *SMALL), "threads must be 1 to 2"),
        (("--max-cycles", 0), "cycle limit"),
        (("--stack", 8), "stack must be"),
        (("-O9",), "invalid choice"),
        (("-D", "=1"), "NAME=VALUE"),
        (("--window", "0:10"), "needs --waves"),
        (("--waves", "--window", "0:1000000"), "at most"),
        (("--save-elf", "a.c"), "would overwrite"),
        (("missing.c",), "no such file"),
        ((".",), "not a file"),
        ((__file__,), "neither an ELF file nor a source"),
    ],
)
def test_a_wrong_call_is_refused(run, options, reason):
    assert_refused(run("", *options), reason)
