"""Error-handling tests of the `sram` block: illegal requests, and ECC error injection.

Bit errors are injected through the back door, into a bank and into the reference model alike. The tests drive
and check the block through `Clients`, in `clients.py`.
"""

from itertools import product

from ....hw.common.sram.ecc import CODE_BITS
from ....hw.common.sram.protocol import ADDRESS_BITS, WORD_BYTES, AtomicSize, Fault, Op
from ....hw.common.sram_map import LINE_WORDS
from ....hw.config import LINE_BYTES, SramConfig
from ...kit import Rig, case
from .clients import ATOMIC_BYTES, Clients, is_unrestricted, limit


def has_ecc(config: SramConfig) -> bool:
    return config.ecc


def has_ecc_on_unrestricted_ports(config: SramConfig) -> bool:
    return config.ecc and is_unrestricted(config)


def damage(clients: Clients, address: int, *bits: int) -> None:
    """Flips bits of a stored codeword, in the bank and in the model."""
    for bit in bits:
        clients.model.flip(address, bit)
    clients.cell(address).value = clients.model.stored_row(address)


@case(cycles=limit(2000, per_port=2000))
async def bad_requests_fault_and_change_nothing(rig: Rig[SramConfig]) -> None:
    """Illegal requests alternate with legal ones, and target lines where a stray write would be seen."""
    clients = Clients(rig)
    clients.watch_faults()
    size = rig.config.size
    lines = [0, size - LINE_BYTES]
    await clients.load(lines)
    rig.each_cycle(lambda: rig.write("fault_clear", int(rig.rng.random() < 0.3)))
    beyond = [size, 2**ADDRESS_BITS - 1, *(1 << bit for bit in range(ADDRESS_BITS) if 1 << bit >= size)]
    for port, width in enumerate(rig.config.ports):
        bad = [(clients.choose([Op.READ, Op.WRITE, Op.SWAP]), address, 0) for address in beyond]
        bad += [(op, 1 << bit, 0) for op in (Op.READ, Op.WRITE) for bit in range(width.bit_length() - 1)]
        bad += [(Op.SWAP, at, kind) for kind, count in ATOMIC_BYTES.items() for at in (1, count // 2)]
        bad += [(code, clients.choose([0, size]), 0) for code in range(len(Op), 16)]
        bad += [(op, 0, 0) for op in Op if not clients.may(port, op)]
        for op, address, atomic_size in bad:
            clients.send(port, op, address, atomic_size=atomic_size)
            clients.send_random(port, clients.choose(lines))
        if clients.may(port, Op.SWAP):
            clients.send(port, Op.SWAP, size - 4, atomic_size=AtomicSize.BITS_32)
        else:
            clients.send(port, Op.READ if clients.may(port, Op.READ) else Op.WRITE, size - width)
    await clients.check_banks(lines)
    for monitor in clients.responses:
        assert all(beat["fault"] for beat in monitor.beats[:-1:2]), "a bad request did not fault"
        assert not any(beat["fault"] for beat in [*monitor.beats[1::2], monitor.beats[-1]]), "a false fault"


@case(cycles=limit(1000, per_port=2000, resets=2), when=has_ecc)
async def unwritten_words_read_as_zero(rig: Rig[SramConfig]) -> None:
    """The banks hold noise at reset, and the requests are waiting from the first cycle."""
    clients = Clients(rig)
    stripe, size = rig.config.banks * LINE_BYTES, rig.config.size
    lines = [*range(size - stripe, size, LINE_BYTES), *range(0, stripe, LINE_BYTES), *clients.lines(40)]
    await clients.wake()
    for line in lines:
        clients.cell(line).value = clients.bits(LINE_WORDS * CODE_BITS)
    await clients.reset()
    for port, line in product(clients.ports, lines):
        clients.send_random(port, line)
    await clients.check_banks(lines)
    assert not any(beat["fault"] or beat["corrected"] for port in clients.responses for beat in port.beats)


@case(cycles=limit(5000), when=has_ecc_on_unrestricted_ports)
async def single_errors_are_corrected(rig: Rig[SramConfig]) -> None:
    """Flips each bit of a codeword in turn. A read leaves the error; a partial write or atomic removes it."""
    clients = Clients(rig, idle=0)
    clients.watch_faults()
    [line] = clients.lines(1)
    for bit, width in product(range(CODE_BITS), sorted(set(rig.config.ports))):
        port = clients.choose([port for port in clients.ports if rig.config.ports[port] == width])
        address, content = line + clients.choose(range(LINE_WORDS)) * WORD_BYTES, rig.rng.bytes(LINE_BYTES)
        await clients.load([line], content)
        damage(clients, address, bit)
        clients.read(port, address)
        if clients.bits(1):
            clients.write(port, address + 3, content[address - line + 3 :][:1])
        else:
            clients.send(port, Op.OR, address, data=0)
        clients.read(port, address)
        await clients.check_banks([line])
        assert [beat["corrected"] for beat in clients.responses[port].beats[-3:]] == [1, 1, 0]
        for beat in (-3, -1):
            assert clients.last_bytes(port, address, 8, beat) == content[address - line :][:8]


@case(cycles=limit(5000), when=has_ecc_on_unrestricted_ports)
async def double_errors_are_detected(rig: Rig[SramConfig]) -> None:
    """A double error fails every access that needs the word, and no other, until the word is overwritten."""
    clients = Clients(rig, idle=0)
    clients.watch_faults()
    [line] = clients.lines(1)
    await clients.load([line])
    for bit in range(CODE_BITS):
        port, offset = bit % len(clients.ports), clients.choose(range(LINE_WORDS)) * WORD_BYTES
        address, neighbour = line + offset, line + (offset + WORD_BYTES) % LINE_BYTES
        rig.write("fault_clear", bit % 2)
        damage(clients, address, bit, (bit + clients.choose(range(1, CODE_BITS))) % CODE_BITS)
        clients.write(port, address + 1, rig.rng.bytes(2))
        clients.send(port, Op.ADD, address)
        clients.write(port, neighbour, rig.rng.bytes(3))
        clients.send(port, Op.ADD, neighbour)
        clients.read(port, address)
        clients.write(port, address, rig.rng.bytes(WORD_BYTES))
        clients.read(port, address)
        await clients.check_banks([line])
        faults = [Fault(beat["fault"]) for beat in clients.responses[port].beats[-7:]]
        assert faults == [Fault.UNCORRECTABLE if hit else Fault.NONE for hit in (1, 1, 0, 0, 1, 0, 0)], faults


@case(cycles=limit(2000, per_port=2000), when=has_ecc)
async def traffic_over_damaged_words_matches_the_model(rig: Rig[SramConfig]) -> None:
    clients = Clients(rig)
    clients.watch_faults()
    rig.each_cycle(lambda: rig.write("fault_clear", int(rig.rng.random() < 0.2)))
    for _ in range(20):
        lines = clients.lines(3)
        await clients.load(lines)
        for line, word in product(lines, range(LINE_WORDS)):
            bits = rig.rng.permutation(CODE_BITS)[: clients.choose([0, 0, 0, 0, 1, 1, 2])]
            damage(clients, line + word * WORD_BYTES, *bits.tolist())
        for port, _ in product(clients.ports, range(8)):
            clients.send_random(port, clients.choose(lines))
        await clients.check_banks(lines)
