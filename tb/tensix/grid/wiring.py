"""The grid's wiring, its vacant places and its host switch, with the cores, banks and routers stubbed out."""

from collections import deque
from itertools import product
from random import Random

from ....hw.config import TensixGridConfig
from ....hw.tensix.core.top import TensixCore
from ....hw.tensix.dram.top import DramNode
from ....hw.tensix.grid.floorplan import Floorplan, Place, floorplan
from ....hw.tensix.grid.host import CORE_BYTES, MAX_OUTSTANDING
from ....hw.tensix.grid.top import CORE_PORTS
from ....hw.tensix.torus.packet import REQUEST, RESPONSE, Kind, Status
from ....hw.tensix.torus.router import TorusRouter
from ....hw.tensix.torus.topology import TRAVEL
from ...kit import Beat, Rig, case
from ...kit.connectivity import Connectivity, Values
from ...kit.pins import Pins
from ...kit.shell import Shell
from .bench import suits

shell_case = case(cycles=5_000, when=suits, top=Shell(TensixCore, DramNode, TorusRouter))


def stub(place: Place) -> str:
    return f"place_{place[0]}_{place[1]}__"


def router(place: Place, noc: int) -> str:
    return f"place_{place[0]}_{place[1]}_router_{noc}__"


def is_vacant(plan: Floorplan, place: Place) -> bool:
    return place not in (*plan.cores.values(), *plan.banks)


def add_links(table: Connectivity, plan: Floorplan, place: Place) -> None:
    """Each NoC's two links from `place` lead to the next place round their rings."""
    for noc, directions in enumerate(TRAVEL):
        for number, direction in enumerate(directions):
            step_x, step_y = direction.step
            following = (place[0] + step_x) % plan.columns, (place[1] + step_y) % plan.rows
            out = f"{stub(place)}noc{noc}_{direction.label}_out"
            in_ = f"{stub(following)}noc{noc}_{direction.opposite.label}_in"
            table.wire(
                f"{router(place, noc)}o_{number}" if is_vacant(plan, place) else out,
                f"{router(following, noc)}i_{number}" if is_vacant(plan, following) else in_,
            )


def add_refusals(table: Connectivity, pins: str) -> None:
    """A vacant place answers each request at once, but for the middle of a multicast write."""
    request, reply = f"{pins}receive_{REQUEST}_", f"{pins}send_{RESPONSE}_"

    def is_read(values: Values) -> bool:
        return values[f"{request}header_kind"] == Kind.READ.value

    def is_silent(values: Values) -> bool:
        is_write = values[f"{request}header_kind"] == Kind.WRITE.value
        return bool(is_write and values[f"{request}header_multicast"] and not values[f"{request}header_last"])

    def status(values: Values) -> int:
        return (Status.PASSED_OVER if values[f"{request}header_multicast"] else Status.NO_NODE).value

    for name in table.matching(rf"{pins}send_\d_(?!ready).*"):
        table.tie(name, 0)
    for field in table.fields(f"{reply}header"):
        table.derive(f"{reply}header{field}", lambda values, field=field: values[f"{request}header{field}"])
    for axis, corner in product("xy", "01"):
        table.derive(
            f"{reply}dest_{axis}{corner}", lambda values, axis=axis: values[f"{request}source_{axis}"]
        )
    table.derive(
        f"{reply}header_kind", lambda values: (Kind.READ_DATA if is_read(values) else Kind.ACK).value
    )
    table.derive(f"{reply}header_last", lambda values: values[f"{request}header_last"] or is_read(values))
    table.derive(f"{reply}header_status", status)
    table.derive(f"{reply}valid", lambda values: values[f"{request}valid"] and not is_silent(values))
    table.derive(f"{request}ready", lambda values: values[f"{reply}ready"] or is_silent(values))
    table.tie(f"{pins}receive_{RESPONSE}_ready", 1)


@shell_case
async def every_pin_of_every_place_is_wired_as_the_floorplan_says(rig: Rig[TensixGridConfig]) -> None:
    plan = floorplan(rig.config)
    table = Connectivity(rig)
    clock = f"{stub(plan.cores[0, 0])}now"
    for place in product(range(plan.columns), range(plan.rows)):
        add_links(table, plan, place)
        vacant = is_vacant(plan, place)
        for pins in [router(place, noc) for noc in range(len(TRAVEL))] if vacant else [stub(place)]:
            for name, value in zip(
                ("x", "y", "columns", "rows"), (*place, plan.columns, plan.rows), strict=True
            ):
                table.tie(pins + name, value)
            table.register(f"{pins}now", lambda before: before[clock] + 1)
            if vacant:
                add_refusals(table, pins)
    for (x, y), place in plan.cores.items():
        table.wire(f"{stub(place)}tolerate", "tolerate")
        for name in CORE_PORTS:
            table.wire(f"core_{x}_{y}_{name}", stub(place) + name)
    for number, place in enumerate(plan.banks):
        table.wire(f"bank_{number}", f"{stub(place)}axi")
    table.conjoin("idle", table.matching(".*__idle"))
    at_rest = {"host_request_valid": 0} | dict.fromkeys(table.matching(".*__host_response_valid"), 0)
    await table.check(500, others=".*host_.*", bias=lambda inputs: inputs.update(at_rest))


class StubL1:
    """Plays a core's host port: it takes requests at random, and answers each with noise, in order."""

    def __init__(self, rig: Rig[TensixGridConfig], random: Random, place: Place) -> None:
        self._random = random
        self._request = Pins(rig, f"{stub(place)}host_request_")
        self._response = Pins(rig, f"{stub(place)}host_response_")
        self.expected: deque[Beat] = deque()
        self.owed = 0
        self.offered: Beat | None = None

    def drive(self, *, haste: float) -> None:
        self._request.write(ready=self._random.random() < 0.7)
        if not self.offered:
            valid = self.owed > 0 and self._random.random() < haste
            beat = self._response.offer(self._random, valid=valid)
            self.offered = beat if valid else None

    def sample(self) -> Beat | None:
        """Returns the response that was taken from it, if one was."""
        if self._request["valid"]:
            assert self.expected, "a core got a request that was not for it"
            self._request.expect(self.expected[0])
            if self._request["ready"]:
                self.expected.popleft()
                self.owed += 1
        if not (self.offered and self._response["ready"]):
            return None
        taken, self.offered = self.offered, None
        self.owed -= 1
        return taken


@shell_case
async def the_host_switch_passes_any_request_and_keeps_responses_in_order(rig: Rig[TensixGridConfig]) -> None:
    random = rig.new_random()
    cores = [StubL1(rig, random, place) for place in floorplan(rig.config).cores.values()]
    request, response = Pins(rig, "host_request_"), Pins(rig, "host_response_")
    for port in rig.ports:
        if port.name.endswith("__idle"):
            rig.write(port.name, 1)
    awaited: deque[StubL1] = deque()
    offered: Beat | None = None
    number = most_owed = 0
    for cycle in range(4_000):
        busy, haste = ((1, 1), (1, 0.1), (0.1, 0.8), (0.6, 0.6))[cycle // 100 % 4]
        if not offered:
            if random.random() < 0.1:
                number = random.choice((*range(len(cores) + 1), 1 << random.randrange(11)))
            address = number * CORE_BYTES + random.randrange(CORE_BYTES)
            beat = request.offer(random, valid=random.random() < busy, address=address)
            offered = beat if beat["valid"] else None
        response.write(ready=random.random() < max(haste, 0.5))
        for core in cores:
            core.drive(haste=haste)
        await rig.step()

        assert rig.read("idle") == (not awaited)
        answers = {core: beat for core in cores if (beat := core.sample())}
        assert list(answers) == ([awaited.popleft()] if response["valid"] and response["ready"] else [])
        for beat in answers.values():
            response.expect(beat)
        most_owed = max(most_owed, *(core.owed for core in cores))
        if offered and request["ready"]:
            target, offset = divmod(offered["address"], CORE_BYTES)
            awaited.append(cores[target] if target < len(cores) else cores[0])
            awaited[-1].expected.append(offered | {"address": offset} if target < len(cores) else offered)
            offered = None
    assert most_owed == MAX_OUTSTANDING
    assert len(awaited) <= MAX_OUTSTANDING + 2
