"""The host bridge's RTL in the native engine, in front of a mesh of real nodes."""

import numpy as np
import pytest

from dojix.hw.config import NodeConfig
from dojix.hw.d1.registers import CONSOLE_BYTES, REGISTERS
from dojix.sim import d1
from dojix.sim.d1.build import build
from dojix.sim.d1.machine.base import Watchers
from dojix.sim.d1.machine.bridged_mesh import BridgedMesh
from dojix.sim.tools.errors import ToolError, UsageError

CONFIG = NodeConfig()


def test_loading_directly_and_through_the_bridge_give_the_same_result(root):
    values = np.random.default_rng(1).standard_normal((6, 1100), np.float32)
    results = []
    for load in ("direct", "bridge"):
        with d1.Device((3, 2), load=load) as device:
            mine, received = (device.empty(values.shape[1]) for _ in range(2))
            mine.write_each(values)
            run = device.run(root / "tests/fixtures/programs/ring.c", mine, received, values.shape[1])
            arrays = mine.read_each().tobytes(), received.read_each().tobytes()
            results.append((*arrays, sorted(run.output.splitlines())))
    scaled = values * np.arange(2, 8, dtype=np.float32)[:, None]
    assert results[0] == results[1]
    assert results[1][:2] == (scaled.tobytes(), np.roll(scaled, 1, axis=0).tobytes())
    assert len(results[1][2]) == len(values)


def test_the_registers_of_every_node_give_its_status_and_what_it_printed(root):
    program = build([root / "tests/fixtures/programs/chatter.c"], CONFIG)
    with BridgedMesh((2, 2), CONFIG) as mesh:
        mesh.load_program(program)
        mesh.run(program, 1, 100_000, Watchers())
        for node, (x, y) in enumerate(mesh.places):
            names = ("node_x", "node_y", "status_0_value", "config_sram_size", "control_entry")
            got = [mesh.host.get((x, y), name) for name in names]
            assert got == [x, y, 10 * y + x, CONFIG.sram_size, program.entry]
            for name in (name for name in REGISTERS if name.startswith(("status_0", "counters"))):
                assert mesh.host.get((x, y), name) == mesh.engine.get(node, name), name
            text = bytes(ord("a") + (i + y) % 26 for i in range(5 + CONSOLE_BYTES * x * y))
            assert mesh.host.printed((x, y)) == text[-CONSOLE_BYTES:]


def test_a_bad_access_is_an_error_and_the_next_works():
    with BridgedMesh((2, 1), CONFIG) as mesh:
        host = mesh.host
        for access in (
            lambda: host.read((2, 0), 0, 1),
            lambda: host.write((0, 1), 0, b"x"),
            lambda: host.write((1, 0), CONFIG.sram_size - 1, b"xy"),
            lambda: host.read((1, 0), CONFIG.sram_size, 1),
            lambda: host.set((1, 0), "node_x", 5),
        ):
            with pytest.raises(ToolError, match="gave DECERR"):
                access()
        with pytest.raises(UsageError, match="unknown register 'pc'"):
            host.get((0, 0), "pc")
        host.write((1, 0), 4093, b"across a page")
        assert host.read((1, 0), 4092, 15) == b"\0across a page\0"
        assert host.get((1, 0), "fault_cause") == 0


def test_an_unknown_way_to_load_is_refused():
    with pytest.raises(d1.DeviceError, match="load must be 'direct' or 'bridge', not 'pcie'"):
        d1.Device(load="pcie")
