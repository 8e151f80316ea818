"""Programs get their accesses and transfers in order, or are told which two lines race."""

import re

import numpy as np
import pytest

from dojix.hw.config import PRESETS
from dojix.sim import d1
from dojix.sim.d1 import mesh
from dojix.sim.d1.build import build
from dojix.sim.d1.diagnosis.transfers import Rows

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.d1.DeviceWarning")
COUNT = 8000
BYTES = 4 * COUNT
OTHER, NONE = "d1_at(!node_x(), 0)", "D1_NO_SEMAPHORE"
PUSH, PULL = f"dma_push({OTHER}, y, x, {BYTES}, 0, 1);", f"dma_pull({OTHER}, y, x, {BYTES}, 0);"
STRIDED = f"dma_start(d1_rows(d1_pull({OTHER}, y, x, 4, 0), {COUNT // 16}, 64, 64));"
LAST = COUNT - 16


def kernel(source, first, second):
    """The two are lines 3 and 4."""
    return source(f"void kernel(int* x, int* y, volatile int* seen) {{\n{first}\n{second}\n}}")


def race(device, source, first, second, **options):
    pair = device((2, 1))
    x, y = pair.buffer(np.full(COUNT, 5, np.int32)), pair.empty(COUNT, np.int32)
    return pair.run(kernel(source, first, second), x, y, pair.empty(16, np.int32), **options)


def test_scalar_accesses_follow_vector_accesses_with_no_fence(device, source):
    text = """void kernel(float* x, float* out) {
      float t[16] = {0};
      vload_32(0, x, 0); vfredsum(1, 0); vstore_32(1, t, 0);
      out[0] = t[15];
      vfredsum(1, 1); vload_32(1, x, 0);
      x[3] = 100;
      vfredsum(1, 1); vstore_32(1, t, 0);
      t[1] = 7;
      mput(0, 15, 1); mstore(0, x, d1_shape(0, 16, 1), D1_FLOAT32);
      out[1] = *(volatile float*)x, out[2] = ((volatile float*)t)[1];
    }"""
    out = np.zeros(3, np.float32)
    device().run(source(text), np.ones(16, np.float32), out)
    assert out.tolist() == [16, 16, 7]


def test_unlocking_publishes_vector_stores(device, source):
    text = """d1_mutex mutex;
    void kernel(float* total) {
      vsplatf(1, 1);
      for (int n = 0; n < 10; n++) {
        d1_lock(&mutex);
        vload_32(0, total, 0); vfredmax(0, 0); vfredmax(0, 0); vfadd(0, 0, 1); vstore_32(0, total, 0);
        d1_unlock(&mutex);
      }
    }"""
    total = np.zeros(16, np.float32)
    device().run(source(text), total, threads=2)
    assert (total == 20).all()


@pytest.mark.parametrize(
    ("first", "second", "deed", "unfinished"),
    [
        (PULL, f"*seen = y[{LAST}];", "reads", "writing"),
        (PULL, f"y[{LAST}] = 1;", "writes", "writing"),
        (PULL, f"vload_32(0, y + {LAST}, 0);", "reads", "writing"),
        (PULL, f"vbroadcast_32(0, y + {LAST}, 0);", "reads", "writing"),
        (STRIDED, f"*seen = y[{LAST}];", "reads", "writing"),
        (PUSH, "x[0] = 1;", "writes", "reading"),
        (PUSH, f"vsplatf(0, 0); vstore_32(0, x + {LAST}, 0);", "writes", "reading"),
        (PUSH, "memset(x, 0, 500 + *seen);", "writes", "reading"),
        (
            PUSH,
            f"for (const uint64_t end = cycles() + 200; cycles() < end;) *seen = y[{LAST}];",
            "reads",
            "writing",
        ),
        (PULL, f"dma_push({OTHER}, (void*)seen, y + {LAST}, 4, 2, 3);", "reads", "writing"),
        (PULL, f"dma_push({OTHER}, x + {LAST}, (void*)seen, 4, 2, 3);", "writes", "reading"),
    ],
)
def test_touching_an_unfinished_transfer_names_both_lines(device, source, first, second, deed, unfinished):
    with pytest.warns(d1.DeviceWarning) as caught:
        run = race(device, source, first, second)
    assert [str(warning.message) for warning in caught] == list(run.warnings)
    assert caught[0].filename == __file__
    pattern = (
        rf"in kernel at k.c:4\) {deed} address \w+, but the pu.. .*at k.c:3\) had not finished {unfinished}"
    )
    assert re.search(pattern, run.warnings[0]), run.warnings
    assert run.warnings[0] in str(run)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PULL, f"semaphore_wait(0, 1); *seen = y[{LAST}]; vload_32(0, y + {LAST}, 0);"),
        (PULL, f"d1_finish_transfers(); y[{LAST}] = 1;"),
        (PUSH, f"semaphore_wait(1, 1); x[{COUNT - 1}] = 1;"),
        (PUSH, f"*seen = x[{LAST}]; vload_32(0, x, 0);"),
        (STRIDED, f"y[{LAST + 1}] = 1; vlength(15); vload_32_m(0, y + {LAST - 15}, 0);"),
        (PUSH, PUSH),
        (PULL, PULL),
        (PUSH, f"dma_pull({OTHER}, (void*)seen, y + {LAST}, 4, 2);"),
    ],
)
def test_what_is_ordered_or_apart_draws_no_warning(device, source, first, second):
    assert race(device, source, first, second).warnings == ()


def test_a_list_holds_its_bytes_and_descriptors_from_when_it_is_queued(device, source):
    first = f"""static d1_descriptor d[4]; for (int n = 0; n < 4; n++) \
        d[n] = d1_push({OTHER}, y, n < 3 ? x : (void*)seen, n < 3 ? {BYTES} : 4, 0, 1); \
        dma_list(d1_chain(d, 4));"""
    for second, unfinished in (
        ("*seen = 1;", "finished reading"),
        ("d[3].bytes = 8;", "yet read it as its descriptor"),
    ):
        with pytest.warns(d1.DeviceWarning, match=rf"k.c:4\) writes .* k.c:3\) had not {unfinished}"):
            race(device, source, first, second)


def test_a_race_is_named_however_long_the_transfer_waited(device, source):
    first = """static d1_descriptor d[13]; for (int n = 0; n < 13; n++) \
        d[n] = d1_push(d1_at(0, 0), y, n < 12 ? x : (void*)seen, n < 12 ? 500000 : 4, n < 12 ? -1 : 0, -1); \
        dma_list(d1_chain(d, 13));"""
    node = device()
    buffers = [node.empty(count, np.int32) for count in (125_000, 125_000, 1)]
    with pytest.warns(d1.DeviceWarning, match=r"k.c:4\) writes .* k.c:3\) had not finished reading"):
        run = node.run(kernel(source, first, "*seen = 1;"), *buffers)
    assert run.cycles > 90_000


def test_a_list_that_faults_draws_no_warning(device, source):
    first = """static d1_descriptor d[3]; for (int n = 0; n < 3; n++) \
        d[n] = d1_push(d1_at(node_x(), 0), n == 1 ? NULL : y, x, 8, -1, -1); dma_list(d1_chain(d, 3));"""
    second = "*seen = 1; dma_push(d1_at(node_x(), 0), y + 16, (void*)seen, 4, 1, -1); semaphore_wait(1, 1);"
    with pytest.raises(d1.Fault) as error:
        race(device, source, first, second)
    assert not [note for note in getattr(error.value, "__notes__", []) if "Warning" in note]


def test_a_transfer_onto_its_own_source_is_named(device, source):
    with pytest.warns(d1.DeviceWarning, match=r"k.c:3\) writes address \w+, which is also in its own source"):
        race(device, source, "dma_push(d1_at(node_x(), 0), x + 1, x, 400, 0, 1);", "")


def test_a_failed_run_carries_its_warnings(device, source):
    with pytest.raises(d1.Deadlock) as error:
        race(device, source, PULL, f"if (!y[{LAST}]) semaphore_wait(9, 1);")
    assert "had not finished writing" in error.value.__notes__[0]


@pytest.mark.parametrize("seed", range(20))
def test_rows_share_the_bytes_that_a_search_finds(seed):
    first, size, count, stride, length = np.random.default_rng(seed).integers(
        (0, 1, 1, 0, 1), (20, 6, 5, 12, 9)
    )
    rows = Rows(first, size, count, stride)
    held = {start + offset for start in rows.starts for offset in range(size)}
    expected = [min(held & set(range(start, start + length)), default=-1) for start in range(90)]
    assert rows.first_shared(np.arange(90), length).tolist() == expected


BARRIER = """void kernel(const uint8_t* places, int* x, int* y, int* seen, long n, int how) {
  const int self = worker_index(), last = worker_count() - 1;
  const d1_node first = d1_at(places[0], places[1]), far = d1_at(places[2 * last], places[2 * last + 1]);
  static d1_descriptor d;
  if (self == last && how == 0) dma_push(first, y, x, 4 * n, NONE, NONE);
  if (self == 0 && how == 1) dma_pull(far, y, x, 4 * n, NONE);
  d = d1_multicast(d1_at(0, 0), d1_at(mesh_columns() - 1, mesh_rows() - 1), y, x, 4 * n, NONE, NONE);
  if (self == last && how == 2) dma_list(&d);
  mesh_barrier();
  *seen = y[n - 1];
}"""


def check_barrier(device, source, count):
    nodes, x = np.array(device.nodes, np.uint8), device.buffer(np.full(count, 5, np.int32))
    for how, receivers in enumerate((1, 1, len(nodes) - 1)):
        with device.scratch():
            seen = device.empty((), np.int32)
            device.run(
                source(BARRIER),
                nodes,
                x,
                device.empty(count, np.int32),
                seen,
                count,
                how,
                defines={"NONE": -1},
            )
            assert seen.read_each().tolist() == [5] * receivers + [0] * (len(nodes) - receivers)


def test_a_barrier_waits_for_every_kind_of_transfer(device, source):
    check_barrier(device((3, 2)), source, 16000)


@pytest.mark.parametrize("dead", [d1.Dead(cores=[(1, 0)]), d1.Dead(routers=[(1, 0)])], ids=["xy", "tables"])
def test_a_barrier_asks_only_the_nodes_that_can_answer(source, dead):
    with d1.System((2, 2), d1.DieConfig(**PRESETS["tiny"][d1.DieConfig]), dead=dead) as system:
        check_barrier(system, source, 3000)


@pytest.mark.parametrize("ending", ["return 0;", "exit(0);"])
def test_the_end_of_main_waits_for_a_push_from_its_stack(run, ending):
    before = """static char got[8192];
    __attribute__((destructor)) void scribble(void) {
      volatile char junk[9000]; for (int n = 0; n < 9000; n += 64) junk[n] = 0;
    }"""
    body = f"""if (node_x() == 0) {{
      char mine[sizeof got];
      memset(mine, 5, sizeof mine);
      dma_push(d1_at(1, 0), got, mine, sizeof mine, 0, {NONE});
      {ending}
    }}
    semaphore_wait(0, 1);
    for (int n = 0; n < sizeof got; n += 8) assert(*(long*)(got + n) == 0x0505050505050505);"""
    result = run(body, "--mesh", "2x1", before=before)
    assert result.status == 0, result.err
    assert "warning" not in result.err


def test_the_librarys_semaphores_are_the_top_eight_of_any_number(tmp_path):
    """A node of 64 names the one that a program for 128 asks for, which saves building another."""
    (path := tmp_path / "a.c").write_text("""#include <d1.h>
    float x[16];
    int main(void) { mesh_all_reduce(x, 16); }""")
    outcome = mesh.run(build([path], d1.NodeConfig(semaphores=128)), (2, 1))
    assert re.search(r"semaphore 12[0-7] does not exist", outcome.failure)


def test_the_command_prints_a_warning_once_and_keeps_the_status(run):
    body = f"static int x[{COUNT}], y[{COUNT}];\n{PULL}\nreturn 3 + ((volatile int*)y)[{LAST}];"
    result = run(body, "--mesh", "2x1")
    assert result.status == 3
    assert len(re.findall(r"(?m)^dojix: warning: node .*a.c:5\) reads .*a.c:4\)", result.err)) == 1
    assert "DeviceWarning" not in result.err


def test_sc_fails_after_a_transfer_has_written_its_word(run):
    body = f"""static long word = 5, five = 5; long old, failed;
    asm volatile("lr.d %0, (%1)" : "=r"(old) : "r"(&word) : "memory");
    dma_push(d1_at(0, 0), &word, &five, 8, 0, {NONE}); semaphore_wait(0, 1);
    asm volatile("sc.d %0, %2, (%1)" : "=&r"(failed) : "r"(&word), "r"(9L) : "memory");
    return 10 * failed + word;"""
    assert run(body).status == 15
