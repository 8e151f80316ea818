"""Lock-step comparison of the native engine with the emitted Verilog of a whole `mesh`.

The engine simulates separate routers that it joins itself. Both get the same random traffic, and every link
is compared in every cycle. `tests/engine/test_engine.py` runs this test; it is not in the mesh's regression.
"""

from ...hw.config import MeshConfig
from ...hw.noc.topology import Direction, mesh_links
from ...sim.engine.native import Engine, Topology
from ...sim.traffic import join_mesh, router_design
from ..kit import Rig, case
from .links import router_receiver, router_sender


@case(cycles=5000)
async def the_engine_agrees_on_every_link(rig: Rig[MeshConfig]) -> None:
    config, topology = rig.config, Topology()
    size = {"columns": config.columns, "rows": config.rows}
    places = [(x, y) for y in range(config.rows) for x in range(config.columns)]
    routers = {(x, y): topology.add(router_design(config.router), x=x, y=y, **size) for x, y in places}
    join_mesh(topology, routers)

    # (the mesh's name for a stream, the engine's node, the router's name for it)
    inputs, outputs = [], []
    for (x, y), side, far in mesh_links(**size):
        outputs.append((f"link_{x}_{y}_{side.label}_flit", routers[x, y], f"{side.label}_out_flit"))
        outputs.append(
            (f"link_{x}_{y}_{side.label}_credit", routers[far], f"{side.opposite.label}_in_credit")
        )
    for (x, y), node in routers.items():
        inputs += [(f"node_{x}_{y}_{end}", node, f"local_{end}") for end in ("in_flit", "out_credit")]
        outputs += [(f"node_{x}_{y}_{end}", node, f"local_{end}") for end in ("out_flit", "in_credit")]

    engine = Engine(topology)

    def wires(stream: str) -> dict[str, int]:
        monitor = rig.monitor(stream)
        return {"valid": 1, **monitor.beats[-1]} if monitor.transferred else {"valid": 0}

    def compare_and_step() -> None:
        for name, node, own in outputs:
            beat = wires(name)
            ours = {field: engine.get(node, f"{own}_{field}") for field in beat}
            assert ours == beat, f"{name} is {beat} in the Verilog and {ours} in the engine"
        for name, node, own in inputs:
            beat = wires(name)
            # Setting a pin wakes its node, and the idle ones are meant to be skipped.
            for field, value in beat.items():
                if engine.get(node, f"{own}_{field}") != value:
                    engine.set(node, f"{own}_{field}", value)
        engine.run(1)

    rig.each_cycle(compare_and_step)
    await _bursts(rig, places)
    for (x, y), node in routers.items():
        for counter in ("flits", "stalls"):
            assert engine.get(node, counter) == rig.read(f"node_{x}_{y}_{counter}")
    assert all(rig.monitor(name).beats for name, _, _ in outputs), "a link was never used"
    assert engine.node_cycles < engine.cycle * len(places), "no router was ever skipped"


async def _bursts(rig: Rig[MeshConfig], places: list[tuple[int, int]]) -> None:
    """Light and overloading traffic with multicasts and back-pressure, and quiet spells between."""
    config, rng = rig.config, rig.rng
    senders = [router_sender(rig, f"node_{x}_{y}_in", Direction.LOCAL) for x, y in places]
    receivers = [router_receiver(rig, f"node_{x}_{y}_out", Direction.LOCAL, stall=0.4) for x, y in places]
    for count in (1, 60, 3, 60):
        for sender in senders * count:
            (x0, x1), (y0, y1) = (
                sorted(rng.integers(side, size=2)) for side in (config.columns, config.rows)
            )
            flit = {"dest_x0": x0, "dest_y0": y0, "dest_x1": x0, "dest_y1": y0}
            flit |= {"dest_x1": x1, "dest_y1": y1} if rng.random() < 0.3 else {}
            flit |= {"channel": rng.integers(config.classes)} if config.classes > 1 else {}
            data = int.from_bytes(rng.bytes(config.data_bytes), "little")
            sender.send({**flit, "data": data, "skip_source": rng.integers(2)})  # pyright: ignore
        await rig.until(lambda: all(agent.settled for agent in (*senders, *receivers)) and rig.read("idle"))
        await rig.step(10)
