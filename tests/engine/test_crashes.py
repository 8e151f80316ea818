"""A fork, a kill, a lack of memory, Ctrl-C and an ASCII locale give no hang and no crash."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dojix.scripts import verilog
from dojix.sim.tools import process
from dojix.sim.tools.errors import ToolError

COMMAND = Path(sys.executable).with_name("dojix")
PRELUDE = """
import os, resource, signal
from dojix.hw.config import RouterConfig
from dojix.sim.engine.native import Engine, Topology
from dojix.sim.traffic import TrafficMesh, router_design

config = RouterConfig(data_bytes=9, header_bits=16, slots=3)

def routers(count):
    topology = Topology()
    for _ in range(count):
        topology.add(router_design(config), columns=1, rows=1)
    return topology

def arrivals(threads, before_running=lambda: None):
    mesh = TrafficMesh(3, 3, config)
    packets = mesh.unicasts(range(9), 0)
    with mesh.start(packets, threads=threads) as engine:
        before_running()
        engine.run_until_idle(1000)
        return mesh.arrivals(engine, packets).tolist()

def leave_megabytes(count):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (count << 20), resource.RLIM_INFINITY))

def runs_out(call):
    leave_megabytes(24)
    try:
        call()
    except MemoryError as error:
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        print(error)
"""
NO_ROOM = "the simulation does not fit in this machine's memory\n"


def python(script):
    # With one arena, malloc holds no address space in reserve for threads.
    environment = dict(os.environ, MALLOC_ARENA_MAX="1")
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_forked_child_runs_on_threads_after_its_parent_has():
    script = """
first = arrivals(2)
if not os.fork():
    signal.alarm(60)
    os._exit(arrivals(2) != first)
print(os.wait()[1])
"""
    assert python(PRELUDE + script) == "0\n"


def test_the_engine_makes_do_with_the_threads_that_can_start():
    assert python(PRELUDE + "print(arrivals(1) == arrivals(256, lambda: leave_megabytes(40)))") == "True\n"


def test_an_engine_too_large_to_make_raises():
    script = """
topology = routers(2)
Engine(topology).close()
for side in ("east", "west", "north", "south"):
    topology.join(0, f"{side}_out", 1, f"{side}_in", delay=65535)
runs_out(lambda: Engine(topology))
mesh = TrafficMesh(9, 9, config)
arrivals(1)
runs_out(lambda: mesh.start(mesh.unicasts(0, 1)))
print(len(arrivals(1)))
"""
    assert python(PRELUDE + script) == 2 * NO_ROOM + "9\n"


@pytest.mark.parametrize("threads", [1, 2])
def test_a_run_that_fills_the_memory_raises_and_the_engine_can_be_reset(threads):
    script = f"""
from amaranth import Module
from amaranth.lib import data, stream, wiring
from dojix.sim.verilog.emit import emit

class Chatter(wiring.Component):
    o: wiring.Out(stream.Signature(data.StructLayout({{"count": 8192}}), always_ready=True))

    def elaborate(self, platform):
        m = Module()
        m.d.sync += [self.o.valid.eq(1), self.o.payload.count[:8].eq(self.o.payload.count[:8] + 1)]
        return m

topology, design = Topology(), emit(Chatter(), "chatter")
nodes = [topology.add(design) for _ in range(2)]
engine = Engine(topology, threads={threads})
for node in nodes:
    engine.record(node, "o")
runs_out(lambda: engine.run(10**6))
engine.reset()
engine.run(5)
print(engine.get(1, "o_count"))
"""
    assert python(PRELUDE + script) == NO_ROOM + "5\n"


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't start new thread")])
def test_the_command_says_that_memory_ran_out(dojix, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(verilog, "_convert_all", fail)
    result = dojix("verilog", "convert")
    assert result.status == 1
    assert result.err.startswith("dojix: out of memory")


@pytest.mark.parametrize(
    ("victim", "number", "status", "words"),
    [
        ("worker", signal.SIGKILL, 1, "was killed"),
        ("command", signal.SIGTERM, 143, ""),
        ("command", signal.SIGKILL, -9, ""),
    ],
)
def test_verilog_and_its_worker_end_together(tmp_path, victim, number, status, words):
    command = [COMMAND, "verilog", "d1_node"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as running:
        assert running.stderr.readline() == "Converting d1_node\n"
        (worker,) = Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text().split()
        os.kill(int(worker) if victim == "worker" else running.pid, number)
        printed = running.communicate(timeout=20)[1]  # The pipe stays open while either lives.
    assert running.returncode == status
    assert words in printed
    assert "Traceback" not in printed


def test_a_tool_that_overruns_is_stopped_with_its_children(monkeypatch):
    monkeypatch.setattr(process, "TIME_LIMIT_SECONDS", 0.5)
    started = time.monotonic()
    with pytest.raises(ToolError, match="did not finish"):
        process.run(["sh", "-c", "trap '' TERM; sleep 60; :"], cwd=None, env=os.environ, on_line=print)
    assert time.monotonic() - started < 30


def test_ctrl_c_during_the_imports_gives_one_line():
    script = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, what: event == "import" and what[0] == "numpy" and signal.raise_signal(2))
from dojix.scripts.main import main
sys.exit(main(["list"]))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (130, "dojix: interrupted\n")


def test_an_ascii_locale_gets_ascii():
    environment = dict(os.environ, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert "d1_die" in subprocess.check_output([COMMAND, "list"], env=environment, encoding="ascii")
