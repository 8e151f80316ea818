"""The node's own wiring and glue, with every part of it stubbed out."""

from functools import partial
from random import Random

from ....hw.common.sram.protocol import WORD_BYTES, Op
from ....hw.common.sram.top import Sram
from ....hw.config import LINE_BYTES, NodeConfig
from ....hw.d1.dma.packets import DRAM_ROWS
from ....hw.d1.dma.top import NETWORK_PORTS, NetworkInterface
from ....hw.d1.isa import FIELDS, NETWORK_GROUP
from ....hw.d1.memory_order import AccessTable
from ....hw.d1.node_ports import ACTIVITY, SCALAR_PORTS, VECTOR_PORTS
from ....hw.d1.registers import ControlRegisters
from ....hw.d1.scalar.ports import DISPATCH_WIDTH, THREAD_BITS
from ....hw.d1.scalar.top import ScalarCore
from ....hw.d1.vector.top import VectorCore
from ....hw.noc.router.top import Router
from ....hw.noc.topology import SIDES
from ....hw.riscv.isa import Opcode
from ...kit import Rig, case
from ...kit.connectivity import Connectivity, Values
from ...kit.shell import Shell

GLUE = Shell(ScalarCore, VectorCore, Sram, Router, NetworkInterface, ControlRegisters, AccessTable)
MIRRORED = (
    *("x", "y", "columns", "rows", "now", "fault", "router_fault", "status", "watch", "counters"),
    *("vector_counters", "dma_counters", "router_flits", "router_stalls", "console"),
)
"""The node's ports that the control registers read."""
CREDIT_BITS = 2


def field(values: Values, port: str, number: int, width: int = 1) -> int:
    """Element `number` of a port that has one for each thread. Past the port's end it is 0."""
    return (values[port] >> number * width) % (1 << width)


def add_plain_wires(table: Connectivity) -> None:
    for name in ("x", "y", "now", *SCALAR_PORTS):
        table.wire(f"scalar__{name}", name)
    for outer, inner in (VECTOR_PORTS | {"accessed": "accessed"}).items():
        table.wire(outer, f"vector__{inner}")
    for name in NETWORK_PORTS:
        table.wire(name, f"network__{name}")
    for name in ("x", "y", "now", *(side.label for side in SIDES)):
        table.wire(f"router__{name}", name)
    for name in ("fault", "flits", "stalls"):
        table.wire(f"router_{name}", f"router__{name}")
    for name in MIRRORED:
        for suffix in table.fields(f"registers__{name}"):
            table.wire(f"registers__{name}{suffix}", name + suffix)
    pairs = {
        "network__o": "router__local_in",
        "network__i": "router__local_out",
        "network__here_x": "x",
        "network__here_y": "y",
        "network__mesh_columns": "columns",
        "network__mesh_rows": "rows",
        "network__mesh_dram_ports": "dram_ports",
        "network__register_request": "registers__request",
        "network__register_response": "registers__response",
        "network__notice": "registers__notice",
        "network__guard": "scalar__guard",
        "vector__guard": "scalar__guard",
        "network__starting": "scalar__starting",
        "vector__start": "scalar__starting",
        "scalar__wake": "network__wake",
        "router__fault_clear": "network__clear",
    }
    for one, other in pairs.items():
        table.wire(one, other)


def add_control(table: Connectivity) -> None:
    """The control registers act beside the pins, and a host bridge and DRAM are beyond the mesh's edges."""
    table.derive("router__columns", lambda values: values["columns"] + bool(values["dram_ports"]))
    table.derive("router__rows", lambda values: values["rows"] + 1)
    table.derive("network__clear", lambda values: values["clear"] | values["registers__clear"])
    table.derive("scalar__start", lambda values: values["start"] | values["registers__start"])
    table.derive("scalar__entry", lambda at: at["registers__entry" if at["registers__start"] else "entry"])
    table.conjoin("registers__quiet", ("scalar__idle", "vector__idle", "network__quiet"))


def snooped_words(client: str, values: Values) -> int:
    request = {
        name: values[f"{client}_request_{name}"] for name in ("valid", "ready", "op", "address", "mask")
    }
    if not (request["valid"] and request["ready"]) or request["op"] == Op.READ.value:
        return 0
    if request["op"] != Op.WRITE.value:
        return 1 << request["address"] % LINE_BYTES // WORD_BYTES
    return sum(bool(byte) << word for word, byte in enumerate(request["mask"].to_bytes(WORD_BYTES, "little")))


def snooped_line(client: str, snoop: str, values: Values) -> int:
    offered = values[f"{client}_request_valid"]
    return values[f"{client}_request_address"] // LINE_BYTES if offered else values[snoop]


def add_memory(table: Connectivity, data_ports: int) -> None:
    clients = [f"scalar__data_{number}" for number in range(data_ports)]
    clients += ["scalar__code", "vector__load_0", "vector__load_1", "vector__store"]
    for number, client in enumerate((*clients, "network__read", "network__write")):
        table.wire(client, f"sram__port_{number}")
    table.tie("sram__fault_clear", 0)
    for number, client in enumerate(("vector__store", "network__write")):
        snoop = f"scalar__snoops_{number}"
        table.register(f"{snoop}_words", partial(snooped_words, client))
        table.register(f"{snoop}_line", partial(snooped_line, client, f"{snoop}_line"))


def add_ordering(table: Connectivity, port: int, threads: range) -> None:
    """A scalar data port is cut off from the SRAM while the table of any of its `threads` has a conflict."""
    request, passed = f"scalar__data_{port}_request", f"sram__port_{port}_request"

    def is_free(values: Values) -> bool:
        return not any(values[f"access_table_{thread}__conflict"] for thread in threads)

    def asks(thread: int, values: Values) -> int:
        return values[f"{request}_valid"] and field(values, "scalar__requesters", port, THREAD_BITS) == thread

    def dispatches(thread: int, values: Values) -> int:
        lanes = (f"scalar__dispatch_{lane}" for lane in range(DISPATCH_WIDTH))
        return any(values[f"{lane}_valid"] and values[f"{lane}_thread"] == thread for lane in lanes)

    table.derive(f"{passed}_valid", lambda values: values[f"{request}_valid"] and is_free(values))
    table.wire(f"{request}_ready", f"{passed}_ready")
    for thread in threads:
        pins = f"access_table_{thread}__"
        table.wire(f"{pins}progress", f"vector__progress_{thread}")
        table.derive(f"{pins}dispatching", partial(dispatches, thread))
        table.wire(f"{pins}taken", f"{passed}_ready")
        table.derive(f"{pins}probe_valid", partial(asks, thread))
        table.derive(f"{pins}probe_line", lambda values: values[f"{request}_address"] // LINE_BYTES)
        table.derive(f"{pins}probe_writes", lambda values: values[f"{request}_op"] != Op.READ.value)


def add_dispatch(table: Connectivity, threads: int) -> None:
    def goes_to(unit: str, lane: str, values: Values) -> int:
        word = values[f"scalar__{lane}_instruction"]
        is_network = (FIELDS["opcode"].read(word), FIELDS["group"].read(word)) == (
            Opcode.CUSTOM_3,
            NETWORK_GROUP,
        )
        return values[f"scalar__{lane}_valid"] and is_network == (unit == "network")

    def credits(values: Values) -> int:
        counts = (
            field(values, "vector__credits", n, CREDIT_BITS) + field(values, "network__credits", n)
            for n in range(threads)
        )
        return sum(count % (1 << CREDIT_BITS) << n * CREDIT_BITS for n, count in enumerate(counts))

    def stop(thread: int, name: str, values: Values) -> int:
        return values[
            f"{'vector' if values[f'vector__stop_{thread}_cause'] else 'network'}__stop_{thread}{name}"
        ]

    for unit in ("vector", "network"):
        for lane in (f"dispatch_{number}" for number in range(DISPATCH_WIDTH)):
            table.wire(f"{unit}__{lane}", f"scalar__{lane}")
            table.derive(f"{unit}__{lane}_valid", partial(goes_to, unit, lane))
    for thread in range(threads):
        for name in table.fields(f"scalar__dispatch_stop_{thread}"):
            table.derive(f"scalar__dispatch_stop_{thread}{name}", partial(stop, thread, name))
    table.tie("scalar__dispatch_enable", -1)
    table.derive("scalar__dispatch_credits", credits)
    table.derive("scalar__dispatch_busy", lambda values: values["vector__busy"] | values["network__busy"])


def add_results(table: Connectivity) -> None:
    """Round robin: a winner keeps the port until its result is taken, and then gives way."""
    favoured = "vector"

    def winner(values: Values) -> str:
        asking = [unit for unit in ("vector", "network") if values[f"{unit}__result_valid"]]
        return favoured if favoured in asking else next(iter(asking), "")

    def is_taken(unit: str, values: Values) -> int:
        return values["scalar__result_ready"] and winner(values) == unit

    def move_on(values: Values) -> None:
        nonlocal favoured
        if values["rst"]:
            favoured = "vector"
        elif unit := winner(values):
            favoured = {"vector": "network", "network": "vector"}[unit] if is_taken(unit, values) else unit

    table.after_each_cycle(move_on)
    table.derive("scalar__result_valid", lambda values: bool(winner(values)))
    for name in ("thread", "rd", "value"):
        table.derive(
            f"scalar__result_{name}", lambda at, name=name: at[f"{winner(at) or 'vector'}__result_{name}"]
        )
    for unit in ("vector", "network"):
        table.derive(f"{unit}__result_ready", partial(is_taken, unit))


def activity(name: str, values: Values) -> int:
    return (
        values.get(f"status_{name[-1]}_state", 0) if name.startswith("thread") else values[f"active_{name}"]
    )


def add_activity(table: Connectivity) -> None:
    def changes(values: Values) -> bool:
        return any(activity(name, values) != values[f"activity_{name}"] for name in ACTIVITY.members)

    parts = table.matching(".*__idle")
    for name in ACTIVITY.members:
        table.register(f"activity_{name}", partial(activity, name))
    table.register("activity_valid", changes)
    table.derive(
        "idle", lambda at: all(at[part] for part in parts) and not changes(at) and not at["activity_valid"]
    )


class Bias:
    """Aims some instructions at the network, and lets the activity rest, or change in one bit."""

    def __init__(self, table: Connectivity, random: Random) -> None:
        self._random = random
        self._activity = dict.fromkeys(table.matching(r"scalar__status_\d_state|vector__active_.*"), 0)

    def __call__(self, inputs: dict[str, int]) -> None:
        random = self._random
        for lane in range(DISPATCH_WIDTH):
            name = f"scalar__dispatch_{lane}_instruction"
            word = inputs[name] & ~FIELDS["opcode"].mask & ~FIELDS["group"].mask
            word |= Opcode.CUSTOM_3 << FIELDS["opcode"].low | NETWORK_GROUP << FIELDS["group"].low
            inputs[name] = word ^ random.getrandbits(1) << random.randrange(15)
        if random.random() < 0.4:
            name = random.choice(list(self._activity))
            self._activity[name] = inputs[name]
        inputs |= self._activity
        inputs["dram_ports"] = random.getrandbits(1) << random.randrange(DRAM_ROWS)
        for client in ("vector__store", "network__write"):
            inputs[f"{client}_request_op"] = random.choice((Op.WRITE.value, inputs[f"{client}_request_op"]))


@case(cycles=1_500, when=lambda config: config.trace, top=GLUE)
async def every_pin_of_every_part_is_driven_as_it_should_be(rig: Rig[NodeConfig]) -> None:
    table = Connectivity(rig)
    data_ports = len(table.matching(r"scalar__data_\d_request_valid"))
    add_plain_wires(table)
    add_control(table)
    add_memory(table, data_ports)
    for port in range(data_ports):
        add_ordering(table, port, range(port, rig.config.vector.vector_threads, data_ports))
    add_dispatch(table, rig.config.threads)
    add_results(table)
    add_activity(table)
    await table.check(1_000, bias=Bias(table, rig.new_random()))
