"""A `Device` keeps one engine from launch to launch, and `execute` runs whole programs on it."""

import multiprocessing
import pickle

import numpy as np
import pytest

from dojix.hw.config import PRESETS
from dojix.sim import d1
from dojix.sim.d1.build import build
from dojix.sim.d1.machine.mesh import Mesh
from dojix.sim.engine.native import Engine
from dojix.sim.engine.native.tuner import ThreadTuner

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.d1.DeviceWarning")
ADD = "void kernel(long* x, long amount) { *x += amount; while (amount < 0); }"
LOADED = 0x80000


def spy(monkeypatch, owner, name):
    """The arguments of each call of a method from now on."""
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **named: (calls.append(args), method(*args, **named))[1])
    return calls


def test_one_engine_is_made_at_the_first_launch_and_ends_with_the_device(source, monkeypatch):
    made = spy(monkeypatch, Engine, "__init__")
    with d1.Device((2, 1)) as device:
        x = device.buffer(np.int64(1))
        device.dram_buffer(np.arange(5))
        assert (device.dram, device.dram_free_bytes() > 0, made) == (d1.Dram(), True, [])
        for _ in range(3):
            device.run(source(ADD), x, 2)
        assert x.read_each().tolist() == [7, 7]
    ((only, _),) = made
    with pytest.raises(ValueError, match="the engine is closed"):
        only.run(1)


def test_only_the_lines_that_were_written_are_copied(device, source, monkeypatch):
    node = device()
    weights, x = node.buffer(np.arange(100_000)), node.empty(1000, np.int64)
    name = source("void kernel(long* weights, long* x, long n) { x[n] = weights[n] + weights[n + 70000]; }")
    node.run(name, weights, x, 1)
    loads, reads = (spy(monkeypatch, Mesh, name) for name in ("load", "read"))
    node.run(name, weights, x, 900)
    assert x.read()[[1, 900]].tolist() == [70_002, 71_800]
    assert sum(len(content) for _, _, address, content in loads if address >= node.buffer_floor) < 1024
    assert [count for *_, count in reads] == [64]
    weights.write(-np.arange(100_000))
    node.run(name, weights, x, 2)
    assert x.read()[[1, 2]].tolist() == [70_002, -70_004]


def test_nothing_but_the_buffers_is_left_from_the_last_run(device, source):
    text = f"""void kernel(int* out) {{
      volatile int* spare = (int*){LOADED};
      vstore_32(7, out, 0);
      out[16] = *spare;
      vsplatf(7, 1);
      for (int n = 0; n < 40; n++) if (n % 3) *spare += n;
    }}"""
    node, out = device(), np.ones(17, np.int32)
    with node.scratch():
        node.buffer(np.full(node.free_bytes, 7, np.uint8))
        node.run(source("void kernel(void) {}", "idle.c"))
    first, second = (node.run(source(text), out) for _ in range(2))
    assert not out.any()
    assert (first.cycles, first.counters) == (second.cycles, second.counters)


def test_buffers_outlast_the_reset_that_clears_an_sram_with_ecc(source):
    config = d1.NodeConfig(**PRESETS["tiny"][d1.NodeConfig] | {"ecc": True})
    text = "void kernel(long* x, d1_dram_address far) { x[99] += x[0]; dma_dram_push(far, x + 99, 8, 0, 1); }"
    with d1.Device(config=config) as device:
        x, far = device.buffer(np.arange(1, 101)), device.dram_empty((), np.int64)
        for _ in range(3):
            device.run(source(text), x, far)
        assert (x.read()[-1], far.read()) == (103, 103)


def test_ctrl_c_changes_no_buffer_and_the_next_run_works(device, source, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    node = device()
    x = node.buffer(np.int64(1))
    node.run(source(ADD), x, 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Mesh, "_any_fault", interrupt)
        node.run("k.c", x, -100)
    assert x.read() == 3
    node.run("k.c", x, 2)
    assert x.read() == 5


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_or_pickled_device_goes_its_own_way(device, source):
    node = device()
    x, far = node.buffer(np.int64(1)), node.dram_buffer([4, 5])
    node.run(source(ADD), x, 2)

    def add_ten(node, x, far):
        node.run("k.c", x, 10)
        assert (x.read(), far.read().tolist()) == (13, [4, 5])
        far.write([0, 0])

    child = multiprocessing.get_context("fork").Process(target=add_ten, args=(node, x, far))
    child.start()
    child.join()
    assert child.exitcode == 0
    add_ten(*pickle.loads(pickle.dumps((node, x, far))))
    node.run("k.c", x, 1)
    assert (x.read(), far.read().tolist()) == (4, [4, 5])


STAMPS = f"""int main(void) {{
  const long* given = (long*){LOADED};
  long* out = (long*)given[0] + 2 * thread_id();
  out[0] = cycles();
  D1_WRITE_CSR(D1_CSR_CONSOLE, 0);
  while (cycles() < given[1] + 100 * thread_id());
  D1_WRITE_CSR(D1_CSR_CONSOLE, 0);
  out[1] = cycles();
  if (given[2] == 1) semaphore_wait(3, 1);
  if (given[2] == 2) *(volatile int*)0 = 1;
  return given[2];
}}"""


def execute(device, source, out, *orders, **options):
    """Each node has an order: the cycle until which it spins, and how it ends."""
    program = build([source(STAMPS)], device.config, threads=2, memory=device.buffer_floor)
    loads = {
        place: [(LOADED, np.array([out.address, *order]).tobytes())]
        for place, order in zip(device.nodes, orders, strict=True)
    }
    return device.execute(program, threads=2, loads=loads, **{"max_cycles": 10**9} | options)


def test_an_execution_gives_the_cycle_of_each_mark(device, source):
    pair = device((2, 1))
    out = pair.empty((2, 2), np.int64)
    done = execute(pair, source, out, (1500, 0), (2345, 0), expected_cycles=2500)
    assert list(done.marks) == [(place, thread) for place in pair.nodes for thread in (0, 1)]
    for (place, thread), (first, last) in done.marks.items():
        before, after = out.read(place)[thread]
        assert done.start < before < first < before + 20
        assert abs(after - last) < 20
    assert 2445 < done.marks[(1, 0), 1][-1] < done.end < 2900
    assert abs(done.counters[1, 0]["scalar_cycles"] - (done.end - done.start)) < 10
    assert done.dram_bytes == 0


@pytest.mark.parametrize(
    ("ending", "error", "message", "status"),
    [
        (-7, d1.Fault, r"status that is not 0\n  node \(1, 0\), thread 0: exited with status -7", -7),
        (2, d1.Fault, r"node \(1, 0\), thread 0: use of a null pointer.* at k.c:11", None),
    ],
)
def test_one_nodes_failure_ends_an_execution_and_changes_no_buffer(
    device, source, ending, error, message, status
):
    pair = device((2, 1))
    out = pair.empty((2, 2), np.int64)
    with pytest.raises(error, match=message) as caught:
        execute(pair, source, out, (10**9, 0), (0, ending))
    assert caught.value.status == status
    assert not out.read_each().any()


def test_an_execution_that_cannot_end_is_explained(device, source):
    node = device()
    out = node.empty((2, 2), np.int64)
    with pytest.raises(d1.Deadlock, match=r"waits for semaphore 3 to reach 1.* at k.c:10"):
        execute(node, source, out, (0, 1))
    with pytest.raises(d1.CycleLimitError, match="limit of 1200 cycles"):
        execute(node, source, out, (10**9, 0), max_cycles=1200)


def test_an_execution_may_not_reach_the_buffers(device, source):
    node = device()
    node.empty(16)
    plain = build([source("int main(void) {}")], node.config)
    with_heap = build([source("void* volatile p; int main(void) { p = malloc(8); }")], node.config)
    for program, loads, message in [
        (plain, {(0, 0): [(node.buffer_floor - 1, b"ab")]}, "not within the SRAM below the buffers"),
        (plain, {(1, 0): []}, "not one of `nodes`"),
        (with_heap, {}, f"build it with memory={node.buffer_floor}"),
    ]:
        with pytest.raises(d1.DeviceError, match=message):
            node.execute(program, threads=1, loads=loads, max_cycles=1000)


def test_the_number_of_host_threads_changes_no_execution(device, source, monkeypatch):
    pair = device((2, 1))
    out = pair.empty((2, 2), np.int64)
    results = []
    for threads in (1, 2):
        monkeypatch.setattr(ThreadTuner, "observe", lambda self, *_, n=threads: setattr(self, "threads", n))
        done = execute(pair, source, out, (600, 0), (700, 0))
        results.append((done.end, done.counters, [marks.tolist() for marks in done.marks.values()]))
    assert results[0] == results[1]


def test_the_tuner_follows_the_load_on_the_machine():
    tuner = ThreadTuner(2)
    alone = 60e-6
    for in_team in (35e-6, 3e-3, 35e-6):  # Seconds a cycle: with a free core, with none, and with one again.
        seconds = cycles = 0
        while seconds < 60:
            took = tuner.cycles * (in_team if tuner.threads == 2 else alone)
            seconds += took
            cycles += tuner.cycles
            tuner.observe(tuner.cycles, 4 * tuner.cycles, took)
        assert seconds / cycles < 1.1 * min(alone, in_team)
