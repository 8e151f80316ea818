"""The emitted die is wired as the native engine's, link for link.

A whole die is too large to compile as one model. Programs run on the engine's, which joins copies of the same
node and link bridge, so this comparison is what carries their results over to `d1_die`'s Verilog.
"""

import json
from dataclasses import replace

import pytest

from dojix.hw.config import PRESETS, DieConfig
from dojix.hw.d1.die import edges
from dojix.sim.catalogue import BLOCKS
from dojix.sim.d1.system.dies import Assembly
from dojix.sim.engine.native import Ranks
from dojix.sim.routing.dead import Layout
from dojix.sim.tools.toolchain import YOSYS
from dojix.sim.verilog.emit import Design

SMALL = DieConfig(**{**PRESETS["tiny"][DieConfig], "die_columns": 3, "die_rows": 2, "spares": 1})
STEPS = {"east": (1, 0), "west": (-1, 0), "south": (0, 1), "north": (0, -1)}
PINS = ("x", "y", "columns", "rows", "core_off")


def leaves(design):
    """The modules of the nodes and of the link bridges."""
    return [
        module for module in design.modules.values() if module.component.endswith((".Node", ".LinkBridge"))
    ]


def netlist(design, pins, folder):
    """The die flattened down to its nodes and bridges, with its `pins` tied to constants."""
    boxes = leaves(design)
    wiring = [design.top, design.modules[design.top.children["row_0"]]]
    (folder / "boxes.v").write_text("".join(module.black_box for module in boxes))
    (folder / "die.v").write_text("".join(module.text for module in wiring))
    widths = {port.name: port.width for port in design.top.ports}
    script = ["read_verilog -lib boxes.v", "read_verilog die.v", f"hierarchy -top {design.top.name}"]
    script += ["proc", "flatten -noscopeinfo", f"cd {design.top.name}"]
    for name, value in pins.items():
        script += [f"delete -port {name}", f"connect -nounset -set {name} {widths[name]}'d{value}"]
    script += [
        "cd",
        "opt_expr",
        "opt_clean -purge",
        "opt_expr -fine",
        "opt_clean -purge",
        "write_json die.json",
    ]
    YOSYS.run("yosys", "-q", "-q", "-p", "; ".join(script), cwd=folder)
    flat = json.loads((folder / "die.json").read_bytes())["modules"][design.top.name]
    names = {module.name for module in boxes}
    cells = {name: cell["connections"] for name, cell in flat["cells"].items() if cell["type"] in names}
    return cells, {name: port["bits"] for name, port in flat["ports"].items()}


def constant(bits):
    return int("".join(reversed(bits)), 2)


def engine_names(topology, config):
    """The emitted die's name for each of the engine's copies that is in the middle die."""
    names, places = {}, {}
    for number, node in enumerate(topology.nodes):
        if node.pins:
            x, y = node.pins["x"] - config.die_columns, node.pins["y"] - config.die_rows
            if 0 <= x < config.die_columns and 0 <= y < config.die_rows:
                names[number], places[number] = f"row_{y}.node_{x}", (x, y)
    for channel in topology.channels:
        if channel.sender in places and not topology.nodes[channel.receiver].pins:
            side, (x, y) = channel.ports[0][0].split("_")[0], places[channel.sender]
            names[channel.receiver] = f"{side}_{y if STEPS[side][0] else x}"
    return names


def compare(design, config, folder):
    """Returns how many streams were compared."""
    layout = Layout(config, (3, 3))
    topology = Assembly(config, layout, Ranks()).topology()
    names = engine_names(topology, config)
    pins = dict(zip(PINS[:4], (config.die_columns, config.die_rows, *layout.mesh), strict=True))
    cells, outside = netlist(design, pins | {"cores_off": 0}, folder)

    assert sorted(names.values()) == sorted(cells)
    in_engine = {topology.nodes[number].design for number in names}
    assert {each.digests[each.top.name] for each in in_engine} == {
        design.digests[module.name] for module in leaves(design)
    }, "the engine's node or bridge is other logic than the die's"
    for number, name in names.items():
        for pin, value in topology.nodes[number].pins.items():
            assert constant(cells[name][pin]) == value, f"{name}'s {pin}"

    def wire(number, port):
        return cells[names[number]][port]

    def edge_wire(number, port):
        """The die's own port that a bridge's far link is."""
        return outside[names[number] + port.removeprefix("far")]

    channels = [each for each in topology.channels if each.sender in names or each.receiver in names]
    for channel in channels:
        for out, in_ in channel.ports:
            sent = wire(channel.sender, out) if channel.sender in names else edge_wire(channel.receiver, in_)
            taken = (
                wire(channel.receiver, in_) if channel.receiver in names else edge_wire(channel.sender, out)
            )
            assert sent == taken, f"{names.get(channel.sender)}'s {out} is not wired as in the engine"
    return len(channels)


@pytest.mark.parametrize(
    "config", [SMALL, pytest.param(DieConfig(), marks=pytest.mark.soak)], ids=["3x2", "default"]
)
def test_the_die_is_wired_as_the_engines(config, tmp_path):
    columns, rows = config.die_columns, config.die_rows
    links = (columns - 1) * rows + columns * (rows - 1) + 2 * len(list(edges(config)))
    # A link has flits and credits, each way.
    assert compare(BLOCKS["d1_die"].design(config), config, tmp_path) == 4 * links


def test_a_crossed_wire_is_found(tmp_path):
    design = BLOCKS["d1_die"].design(SMALL)
    one, other = ".north_0_in_flit_data(", ".north_1_in_flit_data("
    text = design.top.text.replace(one, "\0").replace(other, one).replace("\0", other)
    crossed = Design({**design.modules, design.top.name: replace(design.top, text=text)})
    with pytest.raises(AssertionError, match="flit_data is not wired as in the engine"):
        compare(crossed, SMALL, tmp_path)
