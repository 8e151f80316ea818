"""A C programmer's mistakes with memory fault at their line, and what is right still runs."""

import re
from pathlib import Path

import pytest

RELEASED = Path(__file__).parents[1] / "fixtures/programs/version_1.elf"
NODE = ("--mesh", "1x1")


def assert_faults(result, cause, line, thread=0, function="main"):
    assert result.status == 1, result.out
    assert re.search(rf"thread {thread}: {cause}[^\n]*, PC \w+ in {function} at a.c:{line}\n", result.err), (
        result.err
    )


@pytest.mark.parametrize(
    ("statement", "options"),
    [
        ("return *p;", ()),
        ("p[500] = 1;", ()),
        ('((void (*)(void))p)(); puts("");', ()),
        ("int* none = NULL; *none = 1;", ()),
        ("vload_32(0, p, 1);", NODE),
        ("vsplatf(0, 1); vstore_32(0, p, 0);", NODE),
        ("dma_push(d1_at(0, 0), p, &p, 4, 0, 0);", NODE),
        ("dma_pull(d1_at(0, 0), (void*)&p, p, 4, 0);", NODE),
    ],
)
def test_a_null_pointer_faults(run, statement, options):
    assert_faults(run(f"static int* volatile p;\n{statement}", *options), "use of a null pointer", 4)


@pytest.mark.parametrize(
    ("statement", "options"),
    [
        ('char* volatile s = "text"; *s = 0;', ()),
        ("*(volatile int*)main = 0;", ()),
        ("__atomic_fetch_add(p, 1, __ATOMIC_RELAXED);", ()),
        ("vsplatf(0, 1); vstore_32(0, p, 0);", NODE),
        ("mstore(0, p, d1_shape(64, 1, 1), D1_FLOAT32);", NODE),
        ("dma_push(d1_at(0, 0), p, (void*)&p, 4, 0, 0);", NODE),
    ],
)
def test_a_write_to_code_or_constants_faults(run, statement, options):
    before = "const int table[64] = {1}; int* volatile p = (int*)table;"
    assert_faults(run(statement, *options, before=before), "write to code or constants", 3)


def test_code_may_change_itself_once_it_has_asked(run):
    before = '__attribute__((naked, noinline)) int answer(void) { asm("li a0, 1; ret"); }'
    body = """d1_allow_code_writes();
    *(volatile uint32_t*)answer += 41 << 20;
    asm volatile("fence.i" ::: "memory");
    return answer();"""
    assert run(body, before=before).status == 42


@pytest.mark.parametrize("thread", range(3))
@pytest.mark.parametrize(
    "definition",
    [
        "int use(int n) { volatile char frame[5000]; return frame[n] = 0; }",
        "int use(int n) { volatile char frame[n]; return frame[0] = 0; }",
        "int use(int n) { volatile int kept = n; return use(n + 1) + kept; }",
    ],
)
def test_any_threads_stack_overflow_faults(run, thread, definition):
    before = f"volatile int size = 4500; __attribute__((noinline)) {definition}"
    result = run(f"if (thread_id() == {thread}) use(size);", "--threads", 3, "--stack", 4096, before=before)
    assert_faults(result, "stack overflow", 2, thread, "use")
    assert "has 4096 bytes, raise --stack" in result.err
    assert result.err.count("stack overflow") == 1


def test_a_thread_may_use_most_of_its_stack_anothers_variables_and_a_stack_of_its_own_making(run):
    before = "volatile char* volatile shared[2]; _Alignas(16) char spare[256];"
    body = """volatile char mine[3500]; mine[0] = thread_id() + 5; shared[thread_id()] = mine;
    barrier(); const int theirs = *shared[!thread_id()]; barrier();
    asm volatile("mv t0, sp; mv sp, %0; addi sp, sp, -16; mv sp, t0" : : "r"(spare + 256) : "t0");
    return theirs != 6 - thread_id();"""
    assert run(body, "--threads", 2, "--stack", 4096, before=before).status == 0


def test_data_in_a_section_of_its_own_may_be_written(run):
    before = '__attribute__((section(".mine"))) volatile int mine = 3;'
    assert run("return ++mine;", before=before).status == 4


@pytest.mark.parametrize("value", ["", "= {7}"])
@pytest.mark.parametrize("alignment", [8, 256, 4096])
def test_thread_locals_keep_their_alignment_and_values(run, alignment, value):
    before = f"_Thread_local _Alignas({alignment}) char block[3] {value}; _Thread_local long other = 5;"
    body = f"""char* volatile p = block; long* volatile q = &other;
    printf("%lu %d %ld\\n", (uintptr_t)p % {alignment}, (*p)++, (*q)++);"""
    assert run(body, "--threads", 3, before=before).out == f"0 {7 if value else 0} 5\n" * 3


def test_each_thread_destroys_its_thread_locals_before_the_statics(dojix):
    Path("a.cpp").write_text("""#include <d1.h>
    #include <vector>
    struct Noisy { const char* name; ~Noisy() { printf("%s ", name); } } last{"static"};
    thread_local std::vector<int> numbers;
    thread_local Noisy first{"local"};
    int main() { numbers.push_back(thread_id()); first.name = "local"; return numbers.size() - 1; }""")
    result = dojix("run", "a.cpp", "--threads", 2)
    assert (result.status, result.out) == (0, "local local static ")


@pytest.mark.parametrize("options", [(), ("--mesh", "1x1")])
def test_a_program_saved_in_version_1_runs_with_no_bounds(dojix, options):
    """It writes to address 0 and to a string constant, on two threads, and prints both."""
    result = dojix("run", RELEASED, "--threads", 2, *options)
    assert (result.status, result.out) == (7, "42 jello\n")
