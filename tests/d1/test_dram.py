"""A device's DRAM: its buffers on the host, and transfers with its ports on the RTL."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from dojix.sim import d1
from dojix.sim.d1.build import build
from dojix.sim.d1.machine.mesh import Mesh

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.d1.DeviceWarning")
NONE = "D1_NO_SEMAPHORE"
SMALL = d1.Dram(size=1 << 16)


def noise(*shape):
    return np.random.default_rng(sum(shape)).integers(256, size=shape, dtype=np.uint8)


def kernel(source, statements):
    """The first statement is line 3."""
    return source(f"char near[4096]; void kernel(d1_dram_address far) {{\n{statements}\n}}")


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float64, bool, "S3", [("a", "u1"), ("b", "<f4")]])
def test_a_buffer_and_its_views_hold_any_dtype(device, dtype):
    values = np.arange(35).reshape(5, 7).astype(dtype).T
    buffer = device().dram_buffer(values)
    assert (buffer.shape, buffer.dtype, buffer.nbytes) == (values.shape, values.dtype, values.nbytes)
    buffer[1:][-2:].write(values[:2])
    assert buffer.read().tobytes() == np.concatenate([values[:5], values[:2]]).tobytes()
    assert (buffer[2:4].address - buffer.address, buffer[5:2].shape) == (values[:2].nbytes, (0, 5))


def test_room_is_aligned_given_back_and_zeroed():
    with d1.Device((1, 2), dram=d1.Dram(rows=[1, 0], size=1 << 16)) as device:
        with device.scratch():
            small, large, next_small = (device.dram_buffer(noise(size)) for size in (10, 4096, 100))
            assert (small.address, large.address, next_small.address) == (0, 4096, 128)
            assert device.dram_free_bytes(1) == 1 << 16
            device.dram_empty(device.dram_free_bytes(), np.uint8)
            large.free()
        assert not device.dram_empty(device.dram_free_bytes(), np.uint8).read().any()
        assert (device.dram_free_bytes(), device.dram.rows) == (0, (1, 0))


def freed(device):
    buffer = device.dram_empty(4)
    buffer.free()
    return buffer


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: d1.Dram(rows=0), "must list the row"),
        (lambda _: d1.Dram(rows=[]), "pass dram=None"),
        (lambda _: d1.Dram(rows=[0, 0]), "room for one"),
        (lambda _: d1.Dram(size=5000), "multiple of 4,096"),
        (lambda _: d1.Dram(size=1 << 33), "size must be an integer from"),
        (lambda _: d1.Dram(latency=0), "latency must be"),
        (lambda _: d1.Dram(bytes_per_cycle=65), "must be 1 to 64"),
        (lambda _: d1.Device((2, 2), dram=d1.Dram(rows=[2])), "in row 2, but the mesh's last is 1"),
        (lambda _: d1.Device(dram=True), "must be a Dram or None"),
        (lambda _: d1.Device(dram=None).dram_empty(1), "has no DRAM"),
        (lambda _: d1.System().dram_free_bytes(), "System of dies has no DRAM"),
        (lambda _: d1.System(dram=d1.Dram()), "System of dies has no DRAM"),
        (lambda node: node.dram_empty(1, port=1), "port, which indexes dram.rows"),
        (lambda node: node.dram_empty(1 << 31), "needs 8,589,934,592 bytes .* room for 4,294,967,296"),
        (lambda node: node.dram_buffer([None]), "not object"),
        (lambda node: node.dram_empty(4).write(np.zeros(4)), "dtype float32, not .* float64"),
        (lambda node: node.dram_empty(4)[::2], "range of the first axis"),
        (lambda node: node.dram_empty(4)[1], "range of the first axis"),
        (lambda node: node.dram_empty(4)[1:].free(), "is a view"),
        (lambda node: freed(node)[1:].read(), "was freed"),
        (lambda node: node.run("k.c", freed(node), None), "was freed"),
        (lambda node: node.run("k.c", d1.Device().dram_empty(1), None), "another device's"),
        (lambda node: node.run("k.c", 0, node.dram_empty(1)), "is passed as a d1_dram_address"),
        (lambda node: (node.dram_empty(1), node.close())[0].read(), "closed"),
    ],
)
def test_a_wrong_call_is_refused(device, source, call, message):
    source("void kernel(d1_dram_address far, float* near) {}")
    with pytest.raises(d1.DeviceError, match=message):
        call(device())


def test_the_example_twice_over_the_same_buffer(device, root):
    mesh = device((2, 2))
    x = mesh.dram_buffer(values := np.arange(17_001, dtype=np.float32))
    first = mesh.run(root / "examples/stream.c", x, 17_001, 2.0)
    mesh.run(root / "examples/stream.c", x[1:], 17_000, 3.0)
    assert np.array_equal(x.read(), 6 * values)
    assert first.dram_bytes == 2 * 64 * 1063


def test_rows_of_any_alignment_go_to_and_from_several_ports(source):
    """Each node fetches from one port with a list, and writes what it got to the other."""
    text = """void kernel(d1_dram_address from, d1_dram_address to, char* near, const int (*jobs)[6]) {
      static d1_descriptor list[4];
      for (int n = 0; n < 4; n++) {
        const int* job = jobs[n];
        list[n] = d1_rows(d1_dram_pull(near + job[0], from + job[1], job[2], 0), job[3], job[4], job[5]);
      }
      dma_list(d1_chain(list, 4));
      semaphore_wait(0, 4);
      for (int n = 0; n < 4; n++) {
        const int* job = jobs[n];
        const d1_dram_address at = to + 8000 * worker_index() + job[0] + 3;
        dma_start(d1_rows(d1_dram_push(at, near + job[0], job[2], 1, 2), job[3], job[4], job[4]));
      }
    }"""
    rng = np.random.default_rng(2)
    content = noise(20_000)
    jobs = np.zeros((6, 4, 6), np.int32)
    expected = np.zeros((6, 8000), np.uint8)
    for node, n in np.ndindex(6, 4):
        size = rng.integers(1, 300)
        local, remote, rows, stride = 2000 * n + rng.integers(64), *rng.integers((0, 1, 0), (5000, 5, 4500))
        jobs[node, n] = local, remote, size, rows, size + 37, stride
        for row in range(rows):
            expected[node, local + 3 + row * (size + 37) :][:size] = content[remote + row * stride :][:size]
    with d1.Device((2, 3), dram=d1.Dram(rows=[2, 0], latency=30)) as device:
        table, target = device.empty((4, 6), np.int32), device.dram_empty((6, 8000), np.uint8, port=1)
        table.write_each(jobs)
        device.run(source(text), device.dram_buffer(content), target, device.empty(8000, np.uint8), table)
        assert np.array_equal(target.read(), expected)


@pytest.mark.parametrize("load", ["direct", "bridge"])
def test_every_node_multicasts_a_share_that_is_read_once(source, load):
    """The port serves the nodes in the order in which their requests reach it, whichever asked first."""
    text = f"""void kernel(char* near, d1_dram_address far, long* sum) {{
      const int self = worker_index(), at = 1024 * self;
      mesh_barrier();
      dma_dram_multicast(d1_at(0, 0), d1_at(1, 1), near + at, far + at, 1000, {NONE});
      dma_dram_multicast(d1_at(0, 0), d1_at(1, 1), near + at + 1000, far + at + 1000, 24, self);
      for (int n = 0; n < 4; n++) {{
        const int share = (self + n) % 4;
        semaphore_wait(share, 1);
        *sum += near[1024 * share] + near[1024 * share + 1023];
      }}
    }}"""
    content = noise(4, 1024)
    with d1.Device((2, 2), load=load) as device:
        near, total = device.empty((4, 1024), np.uint8), device.empty((), np.int64)
        run = device.run(source(text), near, device.dram_buffer(content), total)
        assert (near.read_each() == content).all()
        assert (total.read_each() == content[:, [0, -1]].sum()).all()
        assert run.dram_bytes == 4 * (1024 + 64)


@pytest.mark.parametrize("wait", ["mesh_barrier();", "d1_finish_transfers(); __mesh_barrier(0, 1);"])
def test_a_barrier_covers_writes_to_dram(device, source, wait):
    text = f"""void kernel(char* near, d1_dram_address far, long* waited) {{
      if (node_x()) dma_dram_push(far, near, 3000, {NONE}, {NONE});
      *waited = -cycles();
      {wait}
      *waited += cycles();
      if (!node_x()) dma_dram_pull(near, far, 3000, {NONE});
    }}"""
    pair = device((2, 1))
    near, waited = pair.empty(3000, np.uint8), pair.empty((), np.int64)
    near.write(noise(3000), (1, 0))
    pair.run(source(text), near, pair.dram_empty(3000, np.uint8), waited)
    assert np.array_equal(near.read(), noise(3000))
    assert waited.read((1, 0)) > pair.dram.latency


@pytest.mark.parametrize(("rate", "latency"), [(64, 200), (20.5, 40)])
def test_the_rate_and_the_latency_are_the_drams(source, rate, latency):
    with d1.Device(dram=d1.Dram(latency=latency, bytes_per_cycle=rate)) as device:
        near, far = device.empty(1 << 17, np.uint8), device.dram_empty(1 << 17, np.uint8)
        for call in ("dma_dram_pull(near, far, size, 0)", "dma_dram_push(far, near, size, 0, 1)"):
            name = source(f"void kernel(char* near, d1_dram_address far, long size) {{ {call}; }}")
            short, long = (device.run(name, near, far, size).cycles for size in (64, 1 << 17))
            assert latency < short < latency + 100
            assert (1 << 17) / (long - short) == pytest.approx(rate, rel=0.01)


def test_an_idle_port_is_not_simulated(source):
    program = build([source("int main(void) { while (cycles() < 2000); }")], d1.NodeConfig())
    with Mesh((1, 2), d1.NodeConfig(), dram=d1.Dram()) as mesh:
        mesh.load_program(program)
        mesh.run_unchecked(program, 1, 10_000, None)
        assert 2 * 2000 < mesh.engine.node_cycles <= 2 * mesh.engine.cycle + 4


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (
            "dma_dram_pull(near, d1_dram_at(1, 0), 4, 0);",
            "the DRAM port of row 1, which has none, PC .* k.c:4",
        ),
        ("dma_dram_pull(near, 64, 4, 0);", "d1_dram_address names no port.* k.c:4"),
        ("dma_dram_pull(near, far + (1l << 32), 4, 0);", "runs off the end of the DRAM .* k.c:4"),
        (
            "dma_dram_pull(near, far + 65535, 2, 0);",
            r"0x10000, which is beyond .* row 0, in the pull \(.* k.c:4",
        ),
        ("dma_dram_push(far + 65535, near, 2, 0, 1);", r"0x10000, which is beyond .* in the push \(.* k.c:4"),
        ("dma_dram_push(far + 1, near, 100, 0, 1);", r"k.c:4\) writes past the end of `far`, at byte 100 of"),
    ],
)
def test_a_fault_is_explained_and_changes_no_dram(source, statement, message):
    with d1.Device(dram=SMALL) as device:
        far = device.dram_buffer(noise(100))
        with pytest.raises(d1.Fault, match=message):
            device.run(
                kernel(source, f"dma_dram_push(far, near, 100, 5, 6); semaphore_wait(5, 1);\n{statement}"),
                far,
            )
        assert np.array_equal(far.read(), noise(100))
        device.run(kernel(source, "dma_dram_push(far, near, 99, 0, 1);"), far)
        assert far.read().tolist() == [0] * 99 + [noise(100)[99]]


def test_a_device_without_dram_has_no_port(source):
    with d1.Device(dram=None) as device, pytest.raises(d1.Fault, match="port of row 0, which has none"):
        device.run(kernel(source, "dma_dram_pull(near, d1_dram_at(0, 0), 4, 0);"), 0)


def test_a_wait_for_dram_at_the_limit_is_no_deadlock(source):
    with d1.Device(dram=d1.Dram(bytes_per_cycle=1)) as device:
        for wait in ("", "semaphore_wait(0, 1);"):
            name = kernel(source, f"dma_dram_pull(near, far, 4096, 0); {wait}")
            with pytest.raises(d1.CycleLimitError, match="DRAM was still serving"):
                device.run(name, device.dram_empty(1024), max_cycles=2000)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (
            "dma_dram_pull(near, far, 64, 0);\n*(volatile char*)near;",
            r"k.c:4\) reads .* but the pull .*k.c:3\) had not finished writing",
        ),
        (
            "if (node_x()) dma_dram_multicast(d1_at(0, 0), d1_at(0, 0), near, far, 64, 0);\n"
            "else for (int n = 0; n < 50; n++) *(volatile char*)near = n;",
            r"\(0, 0\): .*k.c:4\) writes .* the multicast from node \(1, 0\)",
        ),
        (
            "if (node_x()) dma_dram_pull(near, far, 64, 0);\n"
            "if (node_x()) dma_dram_push(far + 8, near + 64, 8, 1, 2);",
            r"push .*k.c:4\) writes address 0x8 of the DRAM of row 0, but the pull .* not finished reading",
        ),
        ("dma_dram_push(far, near, 64, 0, 1);", r"of the DRAM of row 0, but the push from node"),
        ("dma_dram_pull(near, far + 1, 100, 0);", r"k.c:3\) reads past the end of `far`"),
    ],
)
def test_a_race_or_a_stray_read_is_a_warning(device, source, statements, message):
    pair = device((2, 1))
    with pytest.warns(d1.DeviceWarning, match=message):
        pair.run(kernel(source, statements), pair.dram_empty(25))


def test_what_the_port_keeps_in_order_is_no_race_and_is_on_the_timeline(device, source):
    statements = f"""near[0] = 1, near[64] = 2;
      dma_dram_push(far, near, 64, {NONE}, {NONE});
      dma_dram_push(far, near + 64, 64, {NONE}, {NONE});
      dma_dram_pull(near, far + 4096, 64, {NONE});
      dma_dram_multicast(d1_at(0, 0), d1_at(0, 0), near, far, 64, 0);
      semaphore_wait(0, 1);
      near[0] += 40;
      dma_dram_push(far, near, 1, {NONE}, {NONE});"""
    node = device()
    far = node.dram_empty(64, np.uint8)
    node.run(kernel(source, statements), far, timeline="t.json")
    assert far.read()[0] == 42
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    names = {event["args"]["name"] if event["ph"] == "M" else event["name"] for event in events}
    assert names >= {
        *(f"{verb} the DRAM of row 0" for verb in ("push to", "written to", "read from")),
        *("DRAM of row 0", "reads served", "pull by node (0, 0)", "multicast to node (0, 0)"),
    }


def test_an_execution_counts_the_bytes_on_axi_and_waits_for_its_writes(device, source):
    node = device()
    far = node.dram_buffer(noise(2, 640))
    text = """char near[640] __attribute__((aligned(64)));
    int main(void) {
      const d1_dram_address far = *(d1_dram_address*)0x80000;
      dma_dram_pull(near, far, 640, 0);
      semaphore_wait(0, 1);
      dma_dram_push(far + 640, near, 640, 1, 2);
      D1_WRITE_CSR(D1_CSR_CONSOLE, 0);
      _Exit(0);
    }"""
    loads = {(0, 0): [(0x80000, far.dram_address.to_bytes(8, "little"))]}
    done = node.execute(build([source(text)], node.config), threads=1, loads=loads, max_cycles=10_000)
    assert np.array_equal(far.read(), noise(2, 640)[[0, 0]])
    assert done.dram_bytes == 1280
    assert 200 < done.end - done.marks[(0, 0), 0][0] < 260


def test_the_command_has_the_default_port(run):
    result = run(
        """static char text[3];
        if (node_x()) dma_dram_push(d1_dram_at(0, 0xfffffffd), "hi", 3, 0, 1);
        mesh_barrier();
        if (node_x()) return 0;
        dma_dram_pull(text, d1_dram_at(0, 0xfffffffd), 3, 0);
        semaphore_wait(0, 1);
        puts(text);""",
        *("--mesh", "2x1"),
    )
    assert (result.status, result.out, "warning" in result.err) == (0, "[0,0] hi\n", False)
