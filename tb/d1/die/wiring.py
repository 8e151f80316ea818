"""The die's wiring, pin by pin, with its nodes and link bridges stubbed out."""

from itertools import product
from random import Random

from ....hw.config import DieConfig
from ....hw.d1.die import edges
from ....hw.d1.node import Node
from ....hw.noc.link.bridge import LinkBridge
from ....hw.noc.link.flit import COORDINATE_BITS
from ....hw.noc.topology import SIDES, Direction
from ...kit import Rig, case
from ...kit.connectivity import Connectivity, Values
from ...kit.shell import Shell
from .regression import is_small

WRAP = 1 << COORDINATE_BITS


def node(x: int, y: int) -> str:
    return f"row_{y}_node_{x}__"


def add_pins(table: Connectivity, config: DieConfig, x: int, y: int) -> None:
    pins = node(x, y)
    is_spare = (x, y) in config.spare_places

    def is_written(values: Values) -> int:
        addressed = all(values[f"table_for_{axis}"] == values[pins + axis] for axis in "xy")
        return values["table_valid"] and addressed

    for name in ("columns", "rows", "table"):
        table.wire(pins + name, name)
    for name in ("start", "entry", "clear"):
        table.tie(pins + name, 0)
    table.derive(f"{pins}table_valid", is_written)
    table.derive(f"{pins}x", lambda values: values["x"] + x)
    table.derive(f"{pins}y", lambda values: values["y"] + y)
    table.derive(
        f"{pins}core_off", lambda values: values["cores_off"] >> y * config.die_columns + x | is_spare
    )
    table.register(f"{pins}now", lambda before: before[f"{node(0, 0)}now"] + 1)


def add_links(table: Connectivity, config: DieConfig, x: int, y: int) -> None:
    """Each side leads to the neighbour there, or else to that edge's bridge."""
    for side in SIDES:
        beyond_x, beyond_y = x + side.step[0], y + side.step[1]
        if beyond_x in range(config.die_columns) and beyond_y in range(config.die_rows):
            other = node(beyond_x, beyond_y) + side.opposite.label
        else:
            other = f"{side.label}_{y if side in (Direction.EAST, Direction.WEST) else x}__near"
        table.wire(f"{node(x, y)}{side.label}_out", f"{other}_in")
        table.wire(f"{node(x, y)}{side.label}_in", f"{other}_out")


def aim_at_a_node(random: Random, config: DieConfig, inputs: dict[str, int]) -> None:
    """Addresses a table write to a node, or to a place that is one bit away from it."""
    for axis, count in (("x", config.die_columns), ("y", config.die_rows)):
        slip = random.choice((0, 0, 1 << random.randrange(COORDINATE_BITS)))
        inputs[f"table_for_{axis}"] = (inputs[axis] + random.randrange(count)) % WRAP ^ slip


@case(cycles=1_000, when=is_small, top=Shell(Node, LinkBridge))
async def every_pin_of_every_node_and_bridge_is_wired_to_its_place(rig: Rig[DieConfig]) -> None:
    config = rig.config
    random = rig.new_random()
    table = Connectivity(rig)
    for x, y in product(range(config.die_columns), range(config.die_rows)):
        add_pins(table, config, x, y)
        add_links(table, config, x, y)
    for edge, way in product(edges(config), ("in", "out")):
        table.wire(f"{edge}__far_{way}", f"{edge}_{way}")
    table.conjoin("idle", table.matching(".*__idle"))
    await table.check(900, bias=lambda inputs: aim_at_a_node(random, config, inputs))
