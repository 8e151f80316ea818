"""What the waves of `mesh` open on: the route from its first node to its last."""

from ....hw.config import MeshConfig
from ....sim.golden.noc.mesh import route
from ...kit.view import Section, row, signals
from ..view import credits_left, destination, first_byte
from .bench import prefix


def view(config: MeshConfig) -> list[Section]:
    first, last = (0, 0), (config.columns - 1, config.rows - 1)
    source, sink = f"{prefix(first)}_in", f"{prefix(last)}_out"
    *hops, _ = route(first, last)  # The last step is out of the mesh.
    sent = [*signals(f"{source}_flit_valid"), first_byte(source), destination(source)]
    received = [
        *signals(f"{sink}_flit_valid"),
        first_byte(sink),
        row(f"{sink} from", f"{sink}_flit_source_x", f"{sink}_flit_source_y", text="{},{}".format),
    ]
    links = [first_byte(f"link_{x}_{y}_{side.label}", f"{x},{y} {side.label}") for (x, y), side in hops]
    credits = [
        credits_left(
            f"{x},{y} {side.label} credits", f"router_{x}_{y}.switch_credits_{side.value}", config.link_slots
        )
        for (x, y), side in hops
    ]
    return [
        ("Sent", sent),
        ("Received", received),
        ("Links on the way", links),
        ("Channel 0", [*credits, *signals("idle")]),
    ]
