"""Constrained-random unit tests of the network interface, over the whole width of every field."""

from dataclasses import replace
from random import Random

from .....hw.common.sram.protocol import ADDRESS_BITS, Fault
from .....hw.config import LINE_BYTES, NodeConfig
from .....hw.d1.dma.packets import (
    COUNT_BITS,
    DESCRIPTOR,
    LARGEST_COUNT,
    NO_SEMAPHORE,
    ROW_BITS,
    TRANSFER,
    Kind,
    Packet,
)
from .....hw.d1.isa import TABLE
from .....hw.d1.scalar.ports import XLEN
from .....sim.golden.d1.network import Message, Transfer
from .....sim.golden.noc.mesh import Rectangle
from ....kit import Beat, Rig, case
from ....kit.pins import Pins
from ...vector.ops import Op
from .dma import any_size
from .interface_bench import MEMORY_BYTES, Bench, lone_interface

MOST_LINES = 40


def op(random: Random, name: str, rs1: int | None = None, rs2: int | None = None) -> Op:
    """Operands that are not given, and the registers' numbers, are noise."""
    row = TABLE[name]
    word = row.match | random.getrandbits(32) & ~row.mask
    return Op(word, *(random.getrandbits(XLEN) if value is None else value for value in (rs1, rs2)))


def starting(random: Random, bits: int) -> list[Op]:
    """The two instructions that start the transfer with these bits."""
    words = [(bits >> XLEN * index) % 2**XLEN for index in range(4)]
    return [op(random, "dma_set", *words[:2]), op(random, "dma_start", *words[2:])]


def any_semaphore(bench: Bench) -> int:
    return bench.random.choice((NO_SEMAPHORE, *bench.random.choices(range(bench.rig.config.semaphores), k=3)))


def any_nodes(bench: Bench) -> Rectangle:
    random, mesh = bench.random, bench.mesh
    (x0, x1), (y0, y1) = (sorted(random.choices(range(size), k=2)) for size in (mesh.columns, mesh.rows))
    if random.random() < 0.4:
        y0 = y1 = bench.here[1]
    return Rectangle(x0, y0, x1, y1)


def legal_transfer(bench: Bench, size: int) -> Transfer:
    """One of a few lines, within `size` bytes. What is unused, such as a lone row's stride, is noise."""
    random = bench.random
    rows, length = 1 + any_size(random, 2), 1 + any_size(random, 8)
    fields = {name: any_semaphore(bench) for name in ("arrived", "sent")}
    for end in ("local", "remote"):
        stride = random.randrange(size // 2 // rows) if rows > 1 else random.getrandbits(ADDRESS_BITS)
        start = random.randint(size // 8, size - length - (rows - 1) * stride)
        fields |= {end: start, f"{end}_stride": stride}
    transfer = Transfer(random.choice(list(Kind)), any_nodes(bench), bytes=length, rows=rows, **fields)
    if random.random() < 0.3:
        wide = {name: random.getrandbits(ADDRESS_BITS) for name in ("local", "remote", "bytes")}
        empty = random.choice(({"bytes": 0, "rows": random.getrandbits(ROW_BITS)}, {"rows": 0}))
        return replace(transfer, **wide | empty)
    return transfer


def with_dram(bench: Bench, transfer: Transfer) -> Transfer:
    """The same, but with its remote end in a DRAM port, if the mesh has one."""
    random, mesh = bench.random, bench.mesh
    if not (rows := [row for row in range(mesh.rows) if mesh.dram_ports >> row & 1]):
        return transfer
    ends = {name: random.getrandbits(ADDRESS_BITS - 3) for name in ("remote", "remote_stride")}
    noise = Rectangle(*random.randbytes(4))
    nodes = transfer.nodes if transfer.kind == Kind.MULTICAST else noise
    return replace(transfer, dram=1 + random.choice(rows), nodes=nodes, **ends)


def own_transfer(bench: Bench, *, flawed: float, descriptor: int = 0, last: bool = True) -> int:
    """The bits of a transfer for a thread to start. A share `flawed` have one of them flipped."""
    random = bench.random
    while True:
        transfer = legal_transfer(bench, bench.mesh.size)
        bits = (with_dram(bench, transfer) if random.random() < 0.3 else transfer).encode()
        bits ^= (random.random() < flawed) << random.randrange(TRANSFER.size)
        transfer = Transfer.decode(bits)
        if bench.mesh.fault_for(transfer) or transfer.rows * -(-transfer.bytes // LINE_BYTES) <= MOST_LINES:
            break
    bench.extras[transfer] = {"descriptor": descriptor, "last": last}
    line = transfer.local - transfer.local % LINE_BYTES
    if random.random() < flawed / 4 and line not in bench.memory.lines:
        bench.damaged.add(line)
    return bits


def descriptor_list(bench: Bench, *, flawed: float) -> int:
    """Lays a list out in the SRAM, from its end, and returns its address."""
    random = bench.random
    following = 0
    for _ in range(random.randrange(4)):
        address = random.randrange(LINE_BYTES, bench.mesh.size, LINE_BYTES)
        if address in bench.damaged or address in bench.memory.lines:
            continue
        bench.memory.lines[address] = b""
        bits = own_transfer(bench, flawed=flawed, descriptor=address, last=not following)
        bits |= following << DESCRIPTOR["next"].offset | random.getrandbits(64) << DESCRIPTOR.size
        bench.memory.lines[address] = bits.to_bytes(LINE_BYTES, "little")
        following = address
        if random.random() < flawed:
            outside = range((bench.mesh.size - 1).bit_length(), ADDRESS_BITS)
            following |= 1 << random.choice((*range(6), *outside))
    return following


def instructions(bench: Bench, *, flawed: float) -> list[Op]:
    random = bench.random
    semaphore = random.randrange(bench.rig.config.semaphores)
    match random.randrange(8):
        case 0 | 1 | 2:
            return starting(random, own_transfer(bench, flawed=flawed))
        case 3 | 4:
            beyond = (random.random() < flawed) << random.randrange(ADDRESS_BITS, XLEN)
            return [op(random, "dma_list", descriptor_list(bench, flawed=flawed) | beyond)]
        case 5:
            return [op(random, random.choice(("mesh_size", "dma_peers", "dma_ports")))]
        case 6:
            word, *operands = op(random, "mesh_size")
            fixed = [bit for bit in range(32) if TABLE["mesh_size"].mask >> bit & 1 and not 25 <= bit < 29]
            return [Op(word ^ (flawed > 0) << random.choice(fixed), *operands)]
    return [op(random, random.choice(("sem_take", "sem_read", "sem_add")), semaphore, random.randrange(3))]


def packet(bench: Bench, *, flawed: float, parity: int) -> Message:
    """The two classes race, so each has its own half of the semaphores, by `parity`, to poison."""
    random = bench.random
    kind = random.choice((*Packet, Packet.WRITE, Packet.DATA))
    if kind == Packet.READ:
        transfer = legal_transfer(bench, 1 << ADDRESS_BITS if flawed else MEMORY_BYTES)
        if random.random() < flawed:
            bench.damaged.add((transfer.remote + random.choice((0, LINE_BYTES))) & -LINE_BYTES)
        return Message(kind, data=transfer.encode())
    address = random.randrange(1 << 24, MEMORY_BYTES)
    if random.random() < flawed:
        address |= random.choice((0, MEMORY_BYTES))
        bench.damaged.add(address & -LINE_BYTES)
    number = random.choice((random.getrandbits(8), any_semaphore(bench), random.choice([0, *bench.poisoned])))
    return Message(
        kind,
        address,
        mask=random.choice((0, 1 << random.randrange(LINE_BYTES), *(random.getrandbits(LINE_BYTES),) * 4)),
        semaphore=number & ~1 | parity ^ Message(kind).is_response,
        fault=random.choice(list(Fault)) if random.random() < flawed else Fault.NONE,
        last=random.getrandbits(1),
        acknowledge=random.getrandbits(1),
        data=random.getrandbits(8 * LINE_BYTES),
    )


async def read_semaphores(bench: Bench) -> None:
    """Reads those that should not be 0, and a few that should."""
    random = bench.random
    for number, count in enumerate(bench.mesh.semaphores[bench.here]):
        if count or number in bench.poisoned or random.random() < 0.05:
            bench.issue(random.randrange(len(bench.programs)), op(random, "sem_read", number))
    bench.issue(0, op(random, "dma_peers"), op(random, "dma_ports"))
    await bench.settle()


@case(cycles=80_000, top=lone_interface)
async def any_instructions_amid_any_packets_match_the_model(rig: Rig[NodeConfig]) -> None:
    """Only the first fault is kept, so the rounds with faults in them are short."""
    bench = Bench(rig)
    random = bench.random
    for round_number in range(160):
        await bench.move()
        flawed, count = (0, 40) if round_number % 4 == 0 else (0.25, 6)
        parity = random.getrandbits(1)
        for _ in range(random.choice((1, 1, 2))):
            for _ in range(random.choice((0, count // 2, count // 2))):
                bench.issue(random.randrange(rig.config.threads), *instructions(bench, flawed=flawed))
            for _ in range(random.choice((0, count, count))):
                source = (random.choice((bench.mesh.columns, random.getrandbits(8))), random.getrandbits(8))
                bench.receive(source, packet(bench, flawed=flawed, parity=parity))
            await bench.settle()
        await read_semaphores(bench)


def semaphore_op(bench: Bench, number: int) -> tuple[str, Op]:
    """Its amount is at a limit or one away, or else of any length. Now and then an operand is too large."""
    random = bench.random
    held = bench.mesh.semaphores[bench.here][number]
    name = random.choice(("sem_take", "sem_take", "sem_add", "sem_read"))
    limit = held if name == "sem_take" else LARGEST_COUNT - held
    amount = random.choice(
        (max(limit + random.randint(-1, 1), 0), *(random.getrandbits(COUNT_BITS - n) for n in (0, 2)))
    )
    operands = [number, amount]
    operands[random.getrandbits(1)] ^= (random.random() < 0.15) << random.randrange(XLEN)
    return name, op(random, name, *operands)


@case(cycles=60_000, top=lone_interface)
async def a_failed_take_watches_its_semaphore_until_that_holds_enough(rig: Rig[NodeConfig]) -> None:
    """One change at a time, so that the model's values are exact."""
    bench = Bench(rig)
    random = bench.random
    watches: dict[int, Beat] = {}
    woken: list[int] = []

    def note_wakes_and_starts() -> None:
        woken.extend(thread for thread in range(rig.config.threads) if rig.read("wake") >> thread & 1)
        for thread in [thread for thread in watches if rig.read("starting") >> thread & 1]:
            del watches[thread]

    rig.each_cycle(note_wakes_and_starts)
    for _ in range(60):
        await bench.move()
        counts = bench.mesh.semaphores[bench.here]
        first = random.randrange(len(counts))
        numbers = [first, first, (first ^ 1 << random.randrange(len(counts).bit_length() - 1)) % len(counts)]
        for _ in range(40):
            thread, before = random.randrange(rig.config.threads), list(counts)
            name, instruction = semaphore_op(bench, random.choice(numbers))
            _, number, amount = instruction
            if random.random() < 0.2:
                name, number = "arrival", random.choice(numbers)
                bench.receive((0, 0), Message(Packet.WRITE, semaphore=number, last=1))
            else:
                bench.issue(thread, instruction)
            await bench.settle()
            await rig.until(lambda: not bench.stops and not rig.read("starting"))

            if name == "sem_take" and number < len(counts) and amount <= LARGEST_COUNT:
                watches.pop(thread, None)
                if amount > before[number]:
                    watches[thread] = {"semaphore": number, "wanted": amount}
            satisfied = [n for n, watch in watches.items() if counts[watch["semaphore"]] >= watch["wanted"]]
            assert sorted(woken) == sorted(satisfied), f"{name} woke {woken}"
            woken.clear()
            for each in satisfied:
                del watches[each]
            for each in range(rig.config.threads):
                watch = watches.get(each)
                shown = watch | {"armed": 1, "value": counts[watch["semaphore"]]} if watch else {"armed": 0}
                Pins(rig, f"watch_{each}_").expect(shown)


@case(cycles=20_000, top=lone_interface)
async def notices_go_to_the_bridge_among_the_acknowledgements(rig: Rig[NodeConfig]) -> None:
    bench, notices = Bench(rig), rig.source("notice", idle=0.6)
    for _ in range(20):
        await bench.move()
        for _ in range(10):
            bench.receive(bench.here, Message(Packet.REGISTER_READ, bench.random.getrandbits(ADDRESS_BITS)))
        for events in (1, 2, 3):
            notices.send({"exit": events & 1, "fault": events >> 1})
            bench.expect_notice(events)
        await rig.until(lambda: not notices.pending)
        await bench.settle()
