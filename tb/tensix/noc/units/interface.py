"""One NoC interface, flit by flit: as the initiator of transfers, and as the target of other nodes'."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from random import Random
from typing import Any

from .....hw.common.sram.protocol import Op
from .....hw.config import LINE_BYTES, TensixNocConfig
from .....hw.tensix.faults import Cause
from .....hw.tensix.noc_ports import CHUNK_BYTES, NOC_ADDRESS, SEMAPHORE_BYTES
from .....hw.tensix.torus.packet import L1_ADDRESS_BITS, REMOTE_ADDRESS_BITS, REQUEST, RESPONSE, Kind, Status
from .....sim.golden.bit_fields import join
from ....kit import Beat, Rig, case
from ....kit.pins import Pins, sparse_or_dense
from .top import Units

ATOMICS = {Kind.INCREMENT: Op.ADD, Kind.SWAP: Op.SWAP, Kind.COMPARE_SWAP: Op.COMPARE_SWAP}
ERRORS = {
    Status.NO_NODE: Cause.NO_SUCH_NODE,
    Status.NO_ADDRESS: Cause.NO_SUCH_ADDRESS,
    Status.INCONGRUENT: Cause.INCONGRUENT,
    Status.BUS_ERROR: Cause.BUS_ERROR,
}
L1_SPAN = 1 << L1_ADDRESS_BITS
WORD = 1 << 8 * SEMAPHORE_BYTES
Fields = dict[str, Any]


def line_at(address: int) -> bytes:
    """What the model of L1 holds in the line of `address`. Writes do not change it."""
    return Random(address % L1_SPAN // LINE_BYTES).randbytes(LINE_BYTES)


def pieces(target: int, length: int) -> Iterator[tuple[int, int]]:
    """The offset and the length of each flit of a copy: one for each line of its target."""
    done = 0
    while done < length:
        count = min(length - done, LINE_BYTES - (target + done) % LINE_BYTES)
        yield done, count
        done += count


def lanes(address: int, length: int) -> int:
    return (1 << length) - 1 << address % LINE_BYTES


class Bench:
    """Plays L1 and the router. It checks the flits of `message_class`, and the writes to L1."""

    def __init__(self, rig: Rig[TensixNocConfig], message_class: int) -> None:
        self.rig, self.random = rig, rig.new_random()
        self.flits = rig.scoreboard(f"interface_send_{message_class}")
        self.writes = rig.scoreboard("interface_write_port_request")
        self._data: deque[tuple[int, bytes]] = deque()
        rig.sink(f"interface_send_{message_class}", 0.3)
        rig.monitor(f"interface_send_{message_class}").on_beat(self._check_data)
        for port in ("interface_read_port", "interface_write_port"):
            rig.sink(f"{port}_request", 0.3)
            rig.each_cycle(partial(self._answer, port))

    def _answer(self, port: str) -> None:
        requests = self.rig.monitor(f"{port}_request")
        self.rig.write(f"{port}_response_valid", requests.transferred)
        if requests.transferred:
            line = line_at(requests.beats[-1]["address"])
            self.rig.write(f"{port}_response_data", int.from_bytes(line, "little"))

    def _check_data(self, flit: Beat) -> None:
        lane, wanted = self._data.popleft()
        got = flit["data"].to_bytes(LINE_BYTES, "little")[lane:][: len(wanted)]
        assert got == wanted, f"a flit has {got.hex()} from lane {lane}, not {wanted.hex()}"

    def noise(self, stream: str) -> Fields:
        ports = self.rig.monitor(stream).stream.ports
        return {field: sparse_or_dense(self.random, port.width) for field, port in ports.items()}

    def expect_flit(self, flit: Fields, data: bytes = b"", lane: int = 0) -> None:
        self.flits.expect(flit)
        self._data.append((lane, data))

    def expect_copy(self, flit: Fields, source: int, target_field: str) -> None:
        """`flit` has the header of the whole transfer."""
        target, length = flit[target_field], flit["header_length"]
        span = 1 << self.flits.stream.ports[target_field].width
        for offset, count in pieces(target, length):
            start = source + offset
            data = (line_at(start) + line_at(start + LINE_BYTES))[start % LINE_BYTES :][:count]
            header = {"header_length": count, "header_last": offset + count == length}
            address = (target + offset) % span
            self.expect_flit(flit | header | {target_field: address}, data, address % LINE_BYTES)

    def expect_store(self, address: int, length: int, data: int) -> None:
        line = address - address % LINE_BYTES
        self.writes.expect({"op": Op.WRITE, "address": line, "mask": lanes(address, length), "data": data})

    def expect_no_store(self) -> None:
        self.writes.expect({"op": Op.WRITE, "mask": 0})


def request_to_serve(bench: Bench) -> Fields:
    """A request at any address in L1, at its very end, or beyond it."""
    random, size = bench.random, bench.rig.config.l1_size
    flit = bench.noise(f"interface_receive_{REQUEST}")
    kind = random.choice((Kind.READ, Kind.READ, Kind.WRITE, Kind.WRITE, *ATOMICS))
    address = random.choice((random.randrange(size),) * 4 + (size - 1 - random.randrange(100),))
    if kind == Kind.READ:
        fitting = size - address
        length = 1 + random.randrange(random.choice((LINE_BYTES,) * 5 + (300,) * 10 + (min(fitting, 9000),)))
        too_long = min(fitting + (1 << random.randrange(L1_ADDRESS_BITS)), L1_SPAN - 1)
        length = random.choice((length,) * 8 + (too_long,) + (fitting, fitting + 1) * (fitting < 100))
        flit["header_local"] += address % CHUNK_BYTES - flit["header_local"] % CHUNK_BYTES
    elif kind == Kind.WRITE:
        length = 1 + random.randrange(LINE_BYTES - address % LINE_BYTES)
    else:
        address -= address % SEMAPHORE_BYTES
        length = flit["header_length"]
        flit["header_last"] = 1
    if random.random() < 0.15:
        address += 1 << random.randrange(size.bit_length() - 1, REMOTE_ADDRESS_BITS)
    return flit | {"header_kind": kind, "header_address": address, "header_length": length}


def expect_service(bench: Bench, request: Fields) -> None:
    kind, address, length = (request[f"header_{name}"] for name in ("kind", "address", "length"))
    fits = address + (SEMAPHORE_BYTES if kind in ATOMICS else length) <= bench.rig.config.l1_size
    reply = {field: value for field, value in request.items() if field.startswith("header_")}
    reply |= {f"dest_{axis}{corner}": request[f"source_{axis}"] for axis in "xy" for corner in (0, 1)}
    reply |= {"header_status": Status.OK if fits else Status.NO_ADDRESS, "skip_source": 0}
    reply["header_kind"] = Kind.READ_DATA if kind == Kind.READ else Kind.ACK
    if kind == Kind.READ and fits:
        bench.expect_copy(reply, address, "header_local")
    elif kind == Kind.READ:
        bench.expect_flit(reply | {"header_last": 1})
    elif not fits:
        bench.expect_no_store()
        bench.expect_flit(reply)
    elif kind == Kind.WRITE:
        bench.expect_store(address, length, request["data"])
        if request["header_last"]:
            bench.expect_flit(reply)
    else:
        compare = request["data"] // WORD % WORD
        access = {"op": ATOMICS[kind], "address": address, "atomic_size": 0, "compare": compare}
        bench.writes.expect(access | {"data": request["data"]})
        bench.expect_flit(reply, line_at(address)[:SEMAPHORE_BYTES])


@case(cycles=30_000, top=Units)
async def a_target_answers_every_request_with_the_right_flits(rig: Rig[TensixNocConfig]) -> None:
    bench = Bench(rig, RESPONSE)
    for _ in range(1200):
        request = request_to_serve(bench)
        rig.source(f"interface_receive_{REQUEST}").send(request)
        expect_service(bench, request)


def transfer_to_issue(bench: Bench, kind: Kind) -> Fields:
    """Most rectangles are small, so that their places soon all answer."""
    random = bench.random
    transfer = bench.noise("interface_issue") | {"kind": kind, "width": 1, "height": 1}
    transfer["client"] = random.randrange(bench.rig.config.clients)
    transfer["multicast"] = kind != Kind.READ and random.random() < 0.3
    transfer["fetch"] = kind in ATOMICS and not transfer["multicast"] and random.random() < 0.7
    transfer["local"] += transfer["remote_address"] % CHUNK_BYTES - transfer["local"] % CHUNK_BYTES
    if kind == Kind.WRITE:
        transfer["length"] = 1 + random.randrange(random.choice((LINE_BYTES, 300)))
    if transfer["multicast"]:
        for side in ("width", "height"):
            transfer[side] = random.choice((random.randint(1, 64), *[random.randint(1, 3)] * 4))
    transfer["skip_source"] &= transfer["width"] * transfer["height"] > 1
    return transfer


def expect_request(bench: Bench, transfer: Fields, tag: int) -> None:
    flit = {f"header_{name}": transfer[name] for name in ("kind", "multicast", "local", "length")}
    flit |= {"header_tag": tag, "header_address": transfer["remote_address"], "header_status": Status.OK}
    flit["skip_source"] = transfer["skip_source"]
    for axis in "xy":
        flit[f"dest_{axis}0"] = transfer[
            f"remote_start_{axis}" if transfer["multicast"] else f"remote_{axis}"
        ]
        flit[f"dest_{axis}1"] = transfer[f"remote_{axis}"]
    if transfer["kind"] == Kind.WRITE:
        bench.expect_copy(flit, transfer["local"], "header_address")
    else:
        operands = transfer["operands_value"] + transfer["operands_compare"] * WORD
        bench.expect_flit(flit | {"header_last": 1}, operands.to_bytes(2 * SEMAPHORE_BYTES, "little"))


class Initiator:
    """Issues transfers, answers them in any order, and expects what each answer reports to its client."""

    def __init__(self, rig: Rig[TensixNocConfig]) -> None:
        self._bench = Bench(rig, REQUEST)
        self._reports = rig.scoreboard("interface_report")
        self._fetched = rig.scoreboard("interface_fetched")

    async def run_batch(self, kinds: list[Kind]) -> None:
        """All or none are reads, as an ACK may overtake the data of a read."""
        bench, rig = self._bench, self._bench.rig
        answers: list[Iterator[None]] = []
        transfers = [transfer_to_issue(bench, kind) for kind in kinds]
        for tag, transfer in enumerate(transfers):
            statuses = self._draw_statuses(transfer)
            rig.source("interface_issue").send(transfer)
            expect_request(bench, transfer, tag)
            answers += [self._answer(transfer, tag, statuses)] * len(statuses)
        await self._check_pending(transfers)
        bench.random.shuffle(answers)
        for answer in answers:
            next(answer)
        await self._check_pending([])

    def _draw_statuses(self, transfer: Fields) -> list[Status]:
        """One for each place. It also sets `num_dests`: to the receivers' count, or with one bit wrong."""
        random = self._bench.random
        places = transfer["width"] * transfer["height"] - transfer["skip_source"]
        usual = (Status.OK, Status.PASSED_OVER) if transfer["multicast"] else (Status.OK,)
        statuses = [random.choice(usual if random.random() < 0.8 else list(ERRORS)) for _ in range(places)]
        receivers = places - statuses.count(Status.PASSED_OVER)
        transfer["num_dests"] = receivers ^ random.getrandbits(1) << random.randrange(16)
        return statuses

    def _answer(self, transfer: Fields, tag: int, statuses: list[Status]) -> Iterator[None]:
        """Sends one place's response each time that it is resumed."""
        bench, checks = self._bench, self._bench.rig.config.faults
        remote = join(NOC_ADDRESS, **{name: transfer[f"remote_{name}"] for name in NOC_ADDRESS.members})
        receivers = len(statuses) - statuses.count(Status.PASSED_OVER)
        miscounted = transfer["multicast"] and transfer["num_dests"] != receivers
        for number, status in enumerate(statuses, start=1):
            flit = bench.noise(f"interface_receive_{RESPONSE}")
            flit |= {"header_kind": Kind.ACK, "header_tag": tag, "header_status": status, "header_last": 1}
            if transfer["kind"] == Kind.READ:
                length = 1 + bench.random.randrange(LINE_BYTES - flit["header_local"] % LINE_BYTES)
                flit |= {"header_kind": Kind.READ_DATA, "header_length": length}
                bench.expect_store(flit["header_local"], length if status == Status.OK else 0, flit["data"])
            bench.rig.source(f"interface_receive_{RESPONSE}").send(flit)
            unless_it_fails = Cause.MULTICAST_COUNT if miscounted and number == len(statuses) else Cause.NONE
            cause = ERRORS.get(status, unless_it_fails) if checks else Cause.NONE
            outcome = {"cause": cause, "client": transfer["client"]}
            if cause != Cause.NONE:
                self._reports.expect(outcome | {"buffer": 0, "address": remote}, transfer)
            if transfer["fetch"]:
                self._fetched.expect(
                    outcome | {"value": flit["data"] % WORD * (status == Status.OK)}, transfer
                )
            yield

    async def _check_pending(self, transfers: list[Fields]) -> None:
        """Once everything has been sent, these must be the outstanding transfers, by tag."""
        rig = self._bench.rig
        await rig.drain()
        await rig.step(4 + rig.config.endpoint_cycles)
        busy = sum(1 << tag for tag, transfer in enumerate(transfers) if transfer["kind"] == Kind.READ)
        Pins(rig, "interface_").expect({"busy": busy, "idle": 1})
        for client in range(rig.config.clients):
            kinds = {transfer["kind"] for transfer in transfers if transfer["client"] == client}
            pending = {"reads": Kind.READ in kinds, "writes": Kind.WRITE in kinds, "unsent": 0}
            Pins(rig, f"interface_pending_{client}_").expect(pending | {"atomics": bool(kinds & {*ATOMICS})})


@case(cycles=lambda config: 100_000 + 1000 * config.endpoint_cycles, top=Units)
async def an_initiator_sends_the_right_flits_and_counts_their_answers(rig: Rig[TensixNocConfig]) -> None:
    initiator, random = Initiator(rig), rig.new_random()
    for _ in range(1000 // (2 + rig.config.transfers)):
        kinds = (Kind.READ,) if random.random() < 0.25 else (Kind.WRITE, Kind.WRITE, *ATOMICS)
        await initiator.run_batch(random.choices(kinds, k=random.randint(1, rig.config.transfers)))


@case(cycles=3 * L1_SPAN // LINE_BYTES, top=Units)
async def the_longest_writes_end_on_their_last_byte(rig: Rig[TensixNocConfig]) -> None:
    """With L1 and the router always ready a flit leaves every cycle, so the middle of a write is skipped."""
    pins, flits = Pins(rig, "interface_"), rig.monitor(f"interface_send_{REQUEST}")
    source, random = rig.source("interface_issue", 0), rig.new_random()
    pins.write(send_0_ready=1, read_port_request_ready=1)

    def answer() -> None:
        pins.write(read_port_response_valid=pins["read_port_request_valid"])

    rig.each_cycle(answer)
    for length in (L1_SPAN - 1, random.randrange(L1_SPAN // 4, L1_SPAN // 2)):
        address = random.getrandbits(REMOTE_ADDRESS_BITS - 1) & -LINE_BYTES
        source.send(
            {"kind": Kind.WRITE, "remote_address": address, "length": length, "width": 1, "height": 1}
        )
        await rig.step()
        await rig.until(lambda: flits.transferred)
        first, more = rig.cycle, (length - 1) // LINE_BYTES
        await rig.skip(more - 10)
        await rig.until(lambda: flits.beats[-1]["header_last"])
        last = flits.beats[-1]
        got = rig.cycle - first, last["header_address"] - address, last["header_length"]
        assert got == (more, more * LINE_BYTES, length - more * LINE_BYTES), (
            f"a write of {length} bytes: {got}"
        )
        read = rig.monitor("interface_read_port_request").beats[-1]["address"]
        assert read == more * LINE_BYTES, f"its last read of L1 is at {read:#x}"
        await rig.reset()
