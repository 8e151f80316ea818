"""The D1's C library gives what the host's does. Samples run on the RTL, and the sweeps in Unicorn."""

import re
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from emulator import emulate
from on_host import FIXTURES, on_host

from dojix.sim.d1.build import SOFTWARE, TARGET, build
from dojix.sim.d1.library import libraries
from dojix.sim.d1.scalar import run
from dojix.sim.programs.compiler import CompileError, Options, zig

MATHS, CORNERS, ROUND_TRIPS = (FIXTURES / name for name in ("maths.c", "corners.c", "round_trips.c"))
FORMATS = {"f": (8, 23), "d": (11, 52), "l": (15, 112)}
"""The bits of the exponent and of the fraction."""
EXACT = """add subtract multiply divide convert compare ceil floor trunc round rint nearbyint fabs logb sqrt
fmod remainder remquo copysign fdim nextafter lrint llrint lround llround ilogb ldexp scalbn scalbln fmax
fmin fma frexp modf"""
ULPS = dict.fromkeys(EXACT.split(), 0) | {"erfc": 4, "tgamma": 16}
"""How far a result may be from the correctly rounded one."""
OTHER_ULPS = 2
HAS_ZEROS = ("lgamma", "j0", "j1", "jn", "y0", "y1", "yn")
"""Near their zeros no library keeps its relative error small, so a result below 1 has the bound of 1."""
ULPS |= dict.fromkeys(HAS_ZEROS, 16) | {"lgamma": 64}
ECALL = 0x73
soak = pytest.mark.soak


def built(source, defines=(), threads=1):
    """With no call worked out by the compiler."""
    return build([source], options=Options("1", defines=defines, extra=["-fno-builtin"]), threads=threads)


def on_rtl(source, defines=(), threads=1):
    outcome = run(built(source, defines, threads), threads=threads, max_cycles=10**9)
    assert outcome.status == 0, outcome.failure
    return outcome.output


def is_close(name, precision, ours, theirs):
    """Of two numbers, as the hexadecimal of their bits."""
    exponent_bits, fraction_bits = FORMATS[precision]
    sign = 1 << exponent_bits + fraction_bits
    infinite, one = sign - (1 << fraction_bits), sign // 2 - (1 << fraction_bits)
    (our_sign, ours), (their_sign, theirs) = (divmod(int(bits, 16), sign) for bits in (ours, theirs))
    if max(ours, theirs) > infinite:
        return min(ours, theirs) > infinite
    if name in HAS_ZEROS and 0 < theirs < one:

        def fixed_point(negative, magnitude):
            field, fraction = divmod(magnitude, 1 << fraction_bits)
            return (
                (-1) ** negative
                * (1 + fraction / (1 << fraction_bits))
                * 2.0 ** (field - (one >> fraction_bits))
            )

        error = abs(fixed_point(our_sign, ours) - fixed_point(their_sign, theirs))
        return error <= ULPS[name] * 2.0**-fraction_bits
    return our_sign == their_sign and abs(ours - theirs) <= ULPS.get(name, OTHER_ULPS)


def assert_same_mathematics(output, expected):
    assert expected
    wrong = []
    for ours, theirs in zip(
        *(sorted(text.decode().splitlines()) for text in (output, expected)), strict=True
    ):
        if ours != theirs:
            (call, results), (their_call, their_results) = ours.split("="), theirs.split("=")
            assert call == their_call
            name, precision, *_ = call.split()
            for a, b in zip(results.split(), their_results.split(), strict=True):
                if a != b and (a[0] == "#" or not is_close(name, precision, a, b)):
                    wrong.append(f"{ours}, not{their_results}")
    assert not wrong, "\n".join(wrong[:: len(wrong) // 20 + 1])


@pytest.mark.parametrize("random", [20, pytest.param(5000, marks=soak)])
def test_every_function_of_mathematics(random):
    defines = (f"RANDOM={random}", *(["CORNERS=16"] if random < 100 else []))
    assert_same_mathematics(emulate(built(MATHS, defines)), on_host(MATHS, 1, defines))


@pytest.mark.parametrize(
    "defines",
    [
        ("CORNERS=2", "RANDOM=0", 'ONLY=" log2 nearbyint divide "'),
        pytest.param(("CORNERS=3", "RANDOM=3"), marks=soak),
    ],
    ids=["sample", "all"],
)
def test_mathematics_on_the_rtl(defines):
    assert_same_mathematics(on_rtl(MATHS, defines, 4), on_host(MATHS, 1, defines))


def test_corner_cases_on_the_rtl():
    assert sorted(on_rtl(CORNERS, threads=4).splitlines()) == sorted(on_host(CORNERS, 4).splitlines())


@pytest.mark.parametrize(
    ("runner", "random"),
    [("unicorn", 200), pytest.param("unicorn", 20_000, marks=soak), pytest.param("rtl", 8, marks=soak)],
)
def test_printing_and_reading_round_correctly(runner, random):
    defines = (f"RANDOM={random}",)
    output = on_rtl(ROUND_TRIPS, defines) if runner == "rtl" else emulate(built(ROUND_TRIPS, defines))
    assert output.splitlines() == on_host(ROUND_TRIPS, 1, defines).splitlines()


@pytest.fixture
def program(tmp_path):
    """Builds statements as the body of main."""

    def program(body, *headers, before="", **options):
        includes = "".join(f"#include <{header}>\n" for header in ("d1.h", *headers))
        (source := tmp_path / "a.c").write_text(f"{includes}{before}\nint main(void) {{\n{body}\n}}\n")
        return build([source], **options)

    return program


def test_time_counts_cycles_at_2_ghz(program):
    body = """while (cycles() < 4100) continue;
    struct timespec now;
    const long before = cycles(), status = clock_gettime(CLOCK_MONOTONIC, &now), after = cycles();
    const long ticks = clock();
    const time_t seconds = time(NULL);
    assert(!status && !now.tv_sec && before <= 2 * now.tv_nsec + 1 && 2 * now.tv_nsec <= after);
    assert(clock_gettime(99, &now) == -1);
    perror("clock");
    printf("%ld %ld %s", ticks, mktime(localtime(&seconds)), ctime(&seconds));"""
    outcome = run(program(body, "time.h"))
    assert outcome.output == b"clock: Invalid argument\n2 0 Thu Jan  1 00:00:00 1970\n"


def test_four_threads_read_and_print_numbers_in_64_kib(program):
    """That is the SRAM of the `tiny` preset, whose stacks have a twentieth each."""
    body = """double x; int n;
    sscanf("7 0.1", "%d %lf", &n, &x);
    printf("%d %.20f %g\\n", n, x, strtod("1e300", NULL));"""
    small = program(body, threads=4, stack=64 * 1024 // 20)
    small.check_fits(64 * 1024)
    outcome = run(small, threads=4)
    assert outcome.output == b"7 0.10000000000000000555 1e+300\n" * 4


def test_a_program_may_define_one_function_of_a_family(program):
    """musl has strtod and strtof in one file, and the compiler has all of its strings in one."""
    before = """double strtod(const char* text, char** end) { return 7; }
    char* strrchr(const char* text, int c) { return "own"; }"""
    body = """const char* volatile text = "2";
    printf("%g %g %s %zu", atof(text), strtof(text, NULL), strrchr(text, 0), strnlen(text, 5));"""
    assert run(program(body, before=before, options=Options("0"))).output == b"7 2 own 1"


@pytest.mark.parametrize("call", ["getpid()", "powl(x, x)", 'fopen("a", "r")', "getchar()"])
def test_what_is_lacking_does_not_link(program, call):
    with pytest.raises(CompileError, match=f"undefined symbol: {call.partition('(')[0]}"):
        program(f"volatile long double x = 2; return !{call};", "math.h", "unistd.h")


def test_all_that_the_library_defines_links_and_needs_no_system(tmp_path, monkeypatch):
    """A heap from `mmap`, or musl's threads, would show as an undefined symbol or as a system call."""
    monkeypatch.chdir(tmp_path)
    for library in libraries(TARGET, SOFTWARE, cxx=False, semaphores=64):
        zig("ar", "x", library)
    names = set()
    for path in Path().glob("*.o"):
        with path.open("rb") as file:
            symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
            defined = (
                s for s in symbols if s["st_shndx"] != "SHN_UNDEF" and s["st_info"]["bind"] != "STB_LOCAL"
            )
            names |= {symbol.name for symbol in defined if re.fullmatch(r"[a-z]\w*", symbol.name)}
    assert {"printf", "sscanf", "qsort", "longjmp", "sinl", "posix_memalign"} < names
    Path("all.s").write_text(".globl main\nmain:\n" + "".join(f"la a0, {name}\n" for name in sorted(names)))
    code = np.frombuffer(b"".join(build(["all.s"]).code), "<u4")
    assert ECALL not in code


def test_the_heap_keeps_blocks_apart_and_merges_them_again(program):
    body = """uint8_t* blocks[64] = {0};
    size_t sizes[64] = {0}, whole = 1 << 21;
    void *volatile first, *volatile last;
    while (!(first = malloc(whole))) whole -= 16;
    free(first);
    for (int turn = 0; turn < 20000; turn++) {
      const int slot = rand() % 64, size = rand() % 200, alignment = 1 << rand() % 10;
      for (size_t n = 0; n < sizes[slot]; n++) assert(blocks[slot][n] == slot);
      if (rand() % 3) {
        free(blocks[slot]);
        blocks[slot] = aligned_alloc(alignment, size);
        assert((uintptr_t)blocks[slot] % alignment == 0);
      } else {
        blocks[slot] = realloc(blocks[slot], size);
        for (size_t n = 0; n < sizes[slot] && n < size; n++) assert(blocks[slot][n] == slot);
      }
      sizes[slot] = malloc_usable_size(blocks[slot]);
      assert(sizes[slot] >= size);
      memset(blocks[slot], slot, sizes[slot]);
    }
    for (int slot = 0; slot < 64; slot++) free(blocks[slot]);
    last = malloc(whole);
    puts(last == first ? "whole" : "in pieces");"""
    assert emulate(program(body, "malloc.h")) == b"whole\n"
