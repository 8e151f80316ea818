"""`dojix.sim.d1.Device`, as a user calls it."""

import json
import runpy
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from dojix.sim import d1

COPY = "void kernel(const float* x, float* y) { vload_32(0, x, 0); vstore_32(0, y, 0); }"


def test_the_example(root, capsys):
    runpy.run_path(str(root / "examples/saxpy.py"))
    assert "cycles on 1 node\n" in capsys.readouterr().out


def test_each_node_has_its_own_values_and_buffers_last_from_run_to_run(device, source):
    mesh = device((3, 2))
    x = mesh.empty((2, 3), np.int64)
    assert (mesh.mesh, mesh.nodes[4], x.address % 64) == ((3, 2), (1, 1), 0)
    x.write_each(np.arange(36).reshape(6, 2, 3))
    with pytest.raises(d1.DeviceError, match="the buffer has shape"):
        x.write_each(np.zeros((2, 3 + n), np.int64) for n in range(6))
    x.write([[0, 0, 0], [0, 0, -1]], node=(2, 0))
    text = """static int runs;
    void kernel(long x[][3]) {
      x[1][2] += 100 * node_x() + 1000 * node_y() + runs++;
      printf("%ld", x[0][0]);
    }"""
    runs = [mesh.run(source(text), x) for _ in range(2)]
    assert x.read_each()[:, 1, 2].tolist() == [5, 211, 399, 2023, 2229, 2435]
    assert runs[0].output.splitlines()[3:5] == ["[0,1] 18", "[1,1] 24"]
    assert runs[0].cycles == runs[1].cycles


def test_arguments_follow_the_kernels_declaration(device, source):
    text = """typedef enum { A, B } Choice;
    void kernel(double* out, signed char a, unsigned b, int c, uint64_t d, bool e, Choice f, float g,
                double h, float i, short j, unsigned k, double l, const void* m, __bf16* n) {
      const double all[] = {a, b == 0xfffffffeu, c, d, e, f, g, h, i, j, k, l, !m, *(uint16_t*)n};
      memcpy(out, all, sizeof all);
    }"""
    out, values = np.zeros(14), [-128, 2**32 - 2, -3, 2**63, True, 1, 0.1, 0.1, 7, np.int16(-9), 2**31, -2]
    device().run(source(text), out, *values, None, np.ones(1, ml_dtypes.bfloat16))
    assert out.tolist() == [-128, 1, -3, 2**63, 1, 1, np.float32(0.1), 0.1, 7, -9, 2**31, -2, 1, 0x3F80]


def test_an_array_may_be_a_view_and_is_freed_afterwards(device, source):
    node, y = device(), np.zeros((4, 8), np.float32)
    free = node.free_bytes
    node.run(source(COPY), np.broadcast_to(np.array(3, ">f4"), 16), y[:, ::2])
    assert y.tolist() == [[3, 0] * 4] * 4
    assert node.free_bytes == free


def test_cxx_assembly_headers_and_threads(device, source):
    Path("inc").mkdir()
    text = """#include "n.h"
    extern "C" int twice(int);
    struct Start { int value; Start() { value = cycles() > 0; } } start;
    namespace a { void fill(int* out) { out[thread_id()] = twice(N + M) + start.value + thread_count(); } }"""
    files = [source(text, "k.cpp"), source(".globl twice\ntwice: add a0, a0, a0\nret", "twice.S")]
    for n in (10, 20):  # The cache must see that the header has changed.
        Path("inc/n.h").write_text(f"#define N {n}")
        out = np.zeros(4, np.int32)
        device().run(files, out, function="a::fill", threads=3, includes="inc", defines={"M": 1}, level=0)
        assert out.tolist() == [2 * n + 6] * 3 + [0]


def test_a_kernel_in_assembly(device, source):
    y = np.zeros(16, np.float32)
    device().run(source(".globl kernel\nkernel: vsplat_32(1, a1)\nvstore_32(1, a0, 0)\nret", "k.S"), y, 1.5)
    assert (y == 1.5).all()


def test_the_heap_stops_below_the_buffers(device, source):
    node = device()
    x = node.buffer(np.full(node.free_bytes, 7, np.uint8))
    text = """void kernel(char* x) {
      char *last = 0, *next;
      for (long size = 1 << 20; size >= 16; size /= 2) while ((next = malloc(size))) last = next + size;
      printf("%d", last <= x && last > x - 64);
    }"""
    assert node.run(source(text), x).output == "1"
    assert (x.read() == 7).all()
    with pytest.raises(d1.DeviceError, match="with its stacks, but the buffers leave 131,072"):
        node.run(source("volatile char large[150000]; void kernel(void) { large[0] = 1; }"))


def test_the_cycles_cover_the_kernel_and_no_more(device, source):
    text = """__attribute__((constructor)) void dawdle(void) { while (cycles() < 1500); }
    void kernel(long* out, float* c, long products) {
      const long start = cycles();
      for (long n = 0; n < products; n++) mma(0, 0, 2, D1_BFLOAT16, D1_BFLOAT16);
      mstore(0, c, d1_shape(64, 16, 16), D1_FLOAT32);
      *out = cycles() - start;
    }"""
    inside = np.zeros(1, np.int64)
    run = device().run(source(text), inside, np.zeros(256, np.float32), 200)
    assert 800 < inside[0] < run.cycles < inside[0] + 40
    assert (run.macs_done, run.utilisation) == (200 * 1024, 800 / run.cycles)
    assert sum(run.activity.values()) == run.cycles
    assert run.activity["matrix"] >= 800 > run.stalls["vector_unit"] > 400
    assert abs(run.counters[0, 0]["scalar_cycles"] - run.cycles) < 3
    assert run.counters[0, 0]["scalar_lost_icache"] > 0
    assert f"{run.utilisation:.1%} of peak" in str(run)


def test_a_transfer_that_outlasts_the_kernel_counts_and_is_on_the_timeline(device, source):
    pair = device((2, 1))
    x = pair.empty(64000, np.uint8)
    x.write(data := np.random.default_rng(1).integers(256, size=64000, dtype=np.uint8), node=(0, 0))
    text = """void kernel(char* x) {
      if (node_x() == 0) dma_push(d1_at(1, 0), x, x, 64000, 3, D1_NO_SEMAPHORE);
      else vsplatf(0, 1);
    }"""
    run = pair.run(source(text), x, macs=512, timeline="t.json")
    assert np.array_equal(x.read((1, 0)), data)
    assert 1000 < run.cycles < 1150
    assert (run.macs_done, sum(run.activity.values())) == (512, 2 * run.cycles)
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    names = {
        (event["pid"], event.get("tid")): event["args"]["name"] for event in events if event["ph"] == "M"
    }
    shown = {
        (names[event["pid"], None], names[event["pid"], event["tid"]], event["name"]): event
        for event in events
        if event["ph"] != "M"
    }
    push = shown.pop(("node (0, 0)", "transfers out", "push to node (1, 0)"))
    arrival = shown.pop(("node (1, 0)", "arrivals", "pushed from node (0, 0)"))
    assert (push["args"]["bytes"], arrival["args"]) == (64000, {"semaphore": 3})
    assert push["ts"] + 1000 <= push["ts"] + push["dur"] < arrival["ts"]
    assert {key[:2] for key in shown} == {
        ("node (0, 0)", "thread 0"),
        ("node (1, 0)", "thread 0"),
        ("node (1, 0)", "simd unit"),
    }


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("*(volatile int*)0x7000000 = 1;", "out-of-range access to address 0x7000000"),
        ("vload_8(0, 0x7000000, 0);", "out-of-range access to address 0x7000000"),
        ("mma(0, 0, 0, D1_FLOAT32, D1_FLOAT32);", "the matrix units take BF16 and CFloat8, not FLOAT32"),
        ("mclear(7);", r"illegal instruction \w+ \(mclear c7\)"),
        ("dma_push(d1_at(2, 0), x, x, 4, 0, 0);", r"a transfer names node \(2, 0\), outside the mesh"),
        ("dma_pull(d1_at(-1, 0), x, x, 4, 0);", "a transfer names a node outside the mesh, .* below 0 .*"),
        ("semaphore_wait(-1, 1);", "semaphore -1 does not exist"),
    ],
)
def test_a_fault_is_located_and_changes_no_buffer(device, source, statement, cause):
    pair = device((2, 1))
    x = pair.empty(1)
    with pytest.raises(d1.Fault, match=rf"\n  node \(1, 0\), thread 0: {cause}, PC \w+ in kernel at k.c:4$"):
        pair.run(source(f"void kernel(float* x) {{ *x = 1;\nif (node_x() == 0) return;\n{statement}\n}}"), x)
    assert not x.read_each().any()


def test_a_late_fault_shows_the_calls_that_led_to_it(device, source):
    text = """__attribute__((noinline)) void add(void) { vfadd(0, 0, 0); }
    void kernel(void) { add();
      barrier(); }"""
    message = r"thread 2: vfadd in a thread with no vector context.* at k.c:2\n +called from .* at k.c:3$"
    with pytest.raises(d1.Fault, match=message):
        device().run(source(text), threads=3)


def test_a_fault_in_a_list_names_its_descriptor(device, source):
    node = device()
    empty = node.empty(64, np.uint8)
    with pytest.raises(d1.Fault, match=f"unknown kind.* descriptor at address {empty.address:#x}.*k.c:2"):
        node.run(source("void kernel(d1_descriptor* first) { dma_list(first); }"), empty)


@pytest.mark.parametrize("level", [0, 2])
def test_a_deadlock_says_who_waits_for_what_and_spoils_nothing(device, source, level):
    text = """void kernel(long count) {
      if (node_x() == 0) d1_sem_add(5, 1), puts("here"), semaphore_wait(5, count);
      if (node_x() < 3) mesh_barrier();
      else if (count == 1) mesh_barrier();
    }"""
    row = device((4, 1))
    with pytest.raises(d1.Deadlock) as error:
        row.run(source(text), 2, level=level, max_cycles=10**12)
    first, second, third = (line.strip().split(", PC") for line in str(error.value).splitlines()[1:])
    assert first[0] == "node (0, 0), thread 0: waits for semaphore 5 to reach 2, but it holds 1"
    assert second[0] == "nodes (1, 0) and (2, 0), thread 0: waits in mesh_barrier() for the other nodes"
    assert third == ["node (3, 0), thread 0: exited with status 0"]
    assert first[1].endswith("in kernel at k.c:3")
    assert second[1].endswith("in kernel at k.c:4")
    assert error.value.__notes__ == ["The kernel printed:\n[0,0] here"]
    assert row.run("k.c", 1, level=level).stalls["asleep"] > 0


def test_a_list_that_never_ends_is_named_at_the_limit(device, source):
    text = """d1_descriptor d;
    void kernel(void) { d = d1_push(d1_at(0, 0), 0, 0, 0, -1, -1); d1_link(&d, &d); dma_list(&d); }"""
    with pytest.raises(d1.CycleLimitError, match=r"node \(0, 0\): still transferring"):
        device().run(source(text), max_cycles=1000)


def test_a_runaway_and_an_exit_status_are_errors(device, source):
    name = source("void kernel(int status) { if (status) exit(status); for (;;); }")
    with pytest.raises(d1.CycleLimitError, match=r"1500 cycles \(max_cycles=\)\n.*running.* at k.c:2"):
        device().run(name, 0, max_cycles=1500)
    with pytest.raises(d1.Fault, match="exited with status 3"):
        device().run(name, 3)


def freed(node):
    with node.scratch():
        return node.empty(16)


def closed(node):
    node.close()
    return node


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: d1.Device(mesh=(0, 1)), "each 1 to 32"),
        (lambda _: d1.Device(mesh="2x2"), r"\(columns, rows\)"),
        (lambda _: d1.Device(config={}), "must be a NodeConfig"),
        (lambda node: node.empty((1024, 1024)), "needs 4,194,304 bytes .* but 1,179,648 are free"),
        (lambda node: node.empty(-1), "negative"),
        (lambda node: node.empty(1.5), "shape of integers"),
        (lambda node: node.buffer(["a"]), "little-endian numbers"),
        (lambda node: node.buffer([[1], [1, 2]]), "cannot make an array"),
        (lambda node: node.empty(4).write(np.zeros(4)), "dtype float32, not .* float64"),
        (lambda node: node.empty(4).write([1, 2]), r"shape \(4,\)"),
        (lambda node: node.empty(4).read((1, 0)), r"a node is \(x, y\)"),
        (lambda node: freed(node).read(), "was freed"),
        (lambda node: node.run("k.c", freed(node), None), "was freed"),
        (lambda node: node.run("k.c", d1.Device().empty(16), None), "another device's"),
        (lambda node: closed(node).empty(1), "closed"),
        (lambda node: closed(node).run("k.c"), "closed"),
        (lambda node: node.run("k.c", None), r"kernel\(float\* x, float\* y\) takes 2 arguments, not 1"),
        (lambda node: node.run("k.c", None, np.zeros(16)), "argument 2 .* `float\\* y`.* dtype is float64"),
        (lambda node: node.run("k.c", [1.0], None), "needs a buffer.* not a list"),
        (lambda node: node.run("k.c", 2.0, function="count"), "needs an integer, not 2.0"),
        (lambda node: node.run("k.c", 2**31, function="count"), "holds -2147483648 to 2147483647"),
        (lambda node: node.run("k.c", function="other"), "`other` is missing or static in k.c"),
        (lambda node: node.run("void kernel(void) {\n}"), "not text"),
        (lambda node: node.empty(1, np.int32).write([1.5]), "dtype int32, not .* float64"),
        (lambda node: node.run("k.c", (x := np.zeros(32, np.float32))[1:], x), "2 is not const and overlaps"),
        (lambda node: node.run("k.c", function="main"), "cannot be called main"),
        (lambda node: node.run("k.c", timeline=True), "not a value of type bool"),
        (lambda node: node.run("missing.c"), "no such file"),
        (lambda node: node.run("k.c", threads=5), "threads must be 1 to 4"),
        (lambda node: node.run("k.c", max_cycles=0), "cycle limit"),
        (lambda node: node.run("k.c", None, None, timeline="none/t.json"), "none is not a folder"),
        (lambda node: node.run("k.c", timeline="k.c"), "would overwrite"),
    ],
)
def test_a_wrong_call_is_refused(device, source, call, message):
    source(f"{COPY}\nvoid count(int n) {{}}")
    with pytest.raises(d1.DeviceError, match=message):
        call(device())
