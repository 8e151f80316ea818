"""The core's ports of L1, against the SRAM's model: every operation at both sizes, and every fault."""

from random import Random

from ....hw.common.sram.protocol import ADDRESS_BITS, WORD_BITS, WORD_BYTES, AtomicSize, Op
from ....hw.config import LINE_BYTES, TensixNocConfig
from ....hw.tensix.noc_ports import OWN_L1_PORTS, l1_config
from ....sim.golden.sram import Request, SramModel
from ...kit import Rig, case
from ...kit.pins import sparse_or_dense
from .driver import Fabric, limit

REQUESTS = 1500
"""On each port."""
MIX = (*[Op.READ, Op.WRITE, Op.COMPARE_SWAP] * 3, *Op)


def near(random: Random, value: int) -> int:
    """An operand that equals `value`, differs from it in one bit, or has nothing to do with it."""
    return random.choice((value, value ^ 1 << random.randrange(WORD_BITS), random.getrandbits(WORD_BITS)))


def draw(random: Random, model: SramModel, port: int, line: int) -> Request:
    """A request within `line`. One in ten has a bad operation or a bad address."""
    width, op, size = model.config.ports[port], random.choice(MIX), random.choice(list(AtomicSize))
    data = sparse_or_dense(random, 8 * width)
    if op in (Op.READ, Op.WRITE):
        address = line + random.randrange(0, LINE_BYTES, width)
        compare = random.getrandbits(WORD_BITS)
    else:
        step = WORD_BYTES if size == AtomicSize.BITS_64 else WORD_BYTES // 2
        address = line + random.randrange(0, LINE_BYTES, step)
        old = (model.stored_row(line) >> 8 * (address - line)) % (1 << WORD_BITS)
        data = data >> WORD_BITS << WORD_BITS | near(random, old)
        compare = near(random, old)
    request = Request(op.value, address, sparse_or_dense(random, width), data, size.value, compare)
    if random.random() > 0.1:
        return request
    beyond = 1 << random.randrange(model.config.size.bit_length(), ADDRESS_BITS)
    mistakes = (
        {"op": random.randrange(len(Op), 1 << Op.as_shape().width)},
        {"address": address ^ 1 << random.randrange(LINE_BYTES.bit_length() - 1)},
        {"address": address + beyond},
        {"address": address - line + model.config.size},
    )
    return request._replace(**random.choice(mistakes))


@case(cycles=limit(3 * REQUESTS * 4))
async def the_cores_ports_do_every_operation_and_refuse_every_mistake(rig: Rig[TensixNocConfig]) -> None:
    """Each port has lines of its own, so the order among the ports does not matter."""
    fabric = await Fabric.alone(rig)
    tile, random = fabric.tiles[0, 0], rig.new_random()
    model = SramModel(l1_config(rig.config))
    model.load(fabric.base, tile.peek(fabric.base, fabric.size))
    lines = range(fabric.base, fabric.base + fabric.size, LINE_BYTES)
    for number, source in enumerate(tile.ports):
        port = len(OWN_L1_PORTS) + number
        rig.sink(f"l1_port_{number}_response", 0.4)
        board = rig.scoreboard(f"l1_port_{number}_response")
        for _ in range(REQUESTS):
            request = draw(random, model, port, random.choice(lines[number :: len(tile.ports)]))
            source.send(request._asdict())
            board.expect(model.access(port, request)._asdict(), request)
    await rig.drain()
    for line in lines:
        stored = int.from_bytes(tile.peek(line, LINE_BYTES), "little")
        assert stored == model.stored_row(line), f"the line at {line:#x} differs from the model's"
