"""The block's own logic and wiring, with its routers, interfaces, clients and L1's ports stubbed out.

That logic is the snoops, the fault register, and the arbiters, whose rules are in `arbitration.py`.
"""

from functools import partial
from random import Random

from ....hw.common.sram.port import Port
from ....hw.common.sram.protocol import Op
from ....hw.config import LINE_BYTES, TensixNocConfig
from ....hw.tensix.faults import REPORT, WARNING_MASK
from ....hw.tensix.noc.client import ClientUnit
from ....hw.tensix.noc.interface import NocInterface
from ....hw.tensix.noc.reservation import PathReservation
from ....hw.tensix.noc.top import READ_PORTS, WRITE_PORTS
from ....hw.tensix.noc_ports import NOCS, OWN_L1_PORTS, l1_config
from ....hw.tensix.torus.packet import CLASSES, REQUEST
from ....hw.tensix.torus.router import PLACE_PORTS, TorusRouter
from ....hw.tensix.torus.routing import POSITION_PORTS
from ....hw.tensix.torus.topology import TRAVEL, link_names
from ...kit import Rig, case
from ...kit.connectivity import Connectivity, Values
from ...kit.shell import Shell
from .arbitration import Issue, SemaphorePort, add_bank_grants

GLUE = Shell(NocInterface, ClientUnit, PathReservation, TorusRouter, Port)


def add_reservation(table: Connectivity, noc: int) -> None:
    reservation, interface = f"reservation_{noc}__", f"interface_{noc}__"
    table.wire(f"{reservation}i", f"{interface}send_{REQUEST}")
    table.wire(f"{reservation}o", f"router_{noc}__send_{REQUEST}")
    for pin in POSITION_PORTS:
        table.wire(reservation + pin, pin)
    for field, source in {"valid": "issue_valid", "tag": "next_tag", "linked": "issue_linked"}.items():
        table.derive(f"{reservation}issued_{field}", lambda values, source=source: values[interface + source])


def add_plain_wires(table: Connectivity, config: TensixNocConfig) -> None:
    for noc, directions in enumerate(TRAVEL):
        router, interface = f"router_{noc}__", f"interface_{noc}__"
        for pin in PLACE_PORTS:
            table.wire(router + pin, pin)
        for ring, direction in enumerate(directions):
            table.wire(f"{router}i_{ring}", link_names(noc, direction).in_)
            table.wire(f"{router}o_{ring}", link_names(noc, direction).out)
        for stream in (f"{end}_{kind}" for end in ("send", "receive") for kind in CLASSES):
            if stream == f"send_{REQUEST}" and config.reserve_cycles:
                add_reservation(table, noc)
            else:
                table.wire(router + stream, interface + stream)
        for name, port in (("read", READ_PORTS[noc]), ("write", WRITE_PORTS[noc])):
            table.wire(f"{interface}{name}_port_request", f"l1_port_{port}__i")
            table.wire(f"{interface}{name}_port_response", f"l1_port_{port}__o")
    for number in range(len(config.l1_ports)):
        table.wire(f"l1_port_{number}_request", f"l1_port_{len(OWN_L1_PORTS) + number}__i")
        table.wire(f"l1_port_{number}_response", f"l1_port_{len(OWN_L1_PORTS) + number}__o")
    for number in range(config.clients):
        client = f"client_unit_{number}__"
        table.wire(f"{client}port", f"client_{number}")
        table.tie(f"{client}number", number)
        table.derive(
            f"{client}has_tag", lambda at: sum(at[f"interface_{n}__issue_ready"] << n for n in range(NOCS))
        )
        for pin in (*POSITION_PORTS, "tolerate"):
            table.wire(client + pin, pin)
        for noc in range(NOCS):
            table.wire(f"{client}pending_{noc}", f"interface_{noc}__pending_{number}")
            table.wire(f"{client}fetched_{noc}", f"interface_{noc}__fetched")


def add_snoops(table: Connectivity, config: TensixNocConfig) -> None:
    def has_written(request: str, values: Values) -> int:
        accepted = values[f"{request}_valid"] and values[f"{request}_ready"]
        return accepted and values[f"{request}_op"] != Op.READ.value

    def line(request: str, snoop: str, values: Values) -> int:
        return values[f"{request}_address"] // LINE_BYTES if values[f"{request}_valid"] else values[snoop]

    writers = [port for port in range(len(l1_config(config).ports)) if port not in READ_PORTS]
    for client in range(config.clients):
        for number, port in enumerate(writers):
            request, snoop = f"l1_port_{port}__i", f"client_unit_{client}__snoops_{number}"
            table.register(f"{snoop}_valid", partial(has_written, request))
            table.register(f"{snoop}_payload", partial(line, request, f"{snoop}_payload"))


def reporters(config: TensixNocConfig) -> list[str]:
    """In the order in which they win a tie."""
    return [
        *(f"interface_{noc}__report" for noc in range(NOCS)),
        *(f"client_unit_{client}__report" for client in range(config.clients)),
    ]


def add_faults(table: Connectivity, config: TensixNocConfig) -> None:
    def reports(register: str, values: Values) -> list[str]:
        """Those of this cycle that are for the register `fault`, or for `warning`."""
        warning_causes = values["tolerate"] | WARNING_MASK
        return [
            report
            for report in reporters(config)
            if config.faults and values[f"{report}_valid"]
            if warning_causes >> values[f"{report}_cause"] & 1 == (register == "warning")
        ]

    def first(register: str, field: str, values: Values) -> int:
        held = 0 if values["fault_clear"] else values[f"{register}_{field}"]
        is_empty = values["fault_clear"] or not values[f"{register}_cause"]
        arriving = reports(register, values)
        return values[f"{arriving[0]}_{field}"] if is_empty and arriving else held

    def warnings(values: Values) -> int:
        held = 0 if values["fault_clear"] else values["warnings"]
        return held | sum({1 << values[f"{report}_cause"] for report in reports("warning", values)})

    table.register("warnings", warnings)
    for register in ("fault", "warning"):
        for field in REPORT.members:
            table.register(f"{register}_{field}", partial(first, register, field))


def add_idle(table: Connectivity, semaphores: SemaphorePort) -> None:
    parts, traffic = table.matching(r".*__idle"), table.matching(r"l1_port_\d+__(i_valid|owes_response)")

    def is_idle(values: Values) -> bool:
        is_quiet = semaphores.is_idle and not any(values[pin] for pin in traffic)
        return is_quiet and all(values[pin] for pin in parts)

    table.derive("idle", is_idle)


class Bias:
    """Keeps tags in range and draws causes evenly. In some cycles, at most one thing is at work."""

    def __init__(self, table: Connectivity, config: TensixNocConfig, random: Random) -> None:
        self._config = config
        self._random = random
        self._at_rest = dict.fromkeys(table.matching(r".*__idle"), 1)
        self._at_rest |= dict.fromkeys(
            table.matching(r".*(_request|__o|__report)_valid|.*__owes_response"), 0
        )

    def __call__(self, inputs: dict[str, int]) -> None:
        random = self._random
        for noc in range(NOCS):
            inputs[f"interface_{noc}__next_tag"] = random.randrange(self._config.transfers)
        for report in reporters(self._config):
            inputs[f"{report}_cause"] = random.getrandbits(REPORT["cause"].width)
        for name in inputs:
            if name.endswith(("__issue_valid", "__noc", "__link_request", "__link_lock", "__report_valid")):
                inputs[name] = random.getrandbits(1)
        if random.random() < 0.4:
            pins = [name for name in self._at_rest if name in inputs]
            inputs |= {name: self._at_rest[name] for name in pins}
            inputs[random.choice(pins)] ^= random.getrandbits(1)


@case(cycles=2_500, top=GLUE)
async def every_pin_of_every_part_is_driven_as_it_should_be(rig: Rig[TensixNocConfig]) -> None:
    table, config = Connectivity(rig), rig.config
    add_plain_wires(table, config)
    add_snoops(table, config)
    add_bank_grants(table, config)
    add_faults(table, config)
    Issue(table, config)
    add_idle(table, SemaphorePort(table, range(config.clients)))
    table.wire("semaphore_access", f"{SemaphorePort.PINS}i")
    # The rows that the banks give are checked in l1_ports.py.
    await table.check(2_000, others=r".*__link_read_data", bias=Bias(table, config, rig.new_random()))
