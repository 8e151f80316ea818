"""The constrained-random program generator for `tensix_core`, which `regression.py` uses.

A program mixes circular-buffer, control and NoC calls with loads, stores and atomics. Each processor has its
own buffer and memory, so that there are no races and the reference model's result is the only correct one.
"""

from random import Random

from ....hw.tensix import noc_ports
from ....hw.tensix.circular_buffer.ports import Op
from ....hw.tensix.isa import DATA_MOVERS, RAM_BASE, Control, Processor
from ....sim.golden.tensix.circular_buffer import ASSIGNMENTS
from .code import BUFFERS, DATA, RESULT, aim, buffer, control, noc, note, set_up

NocOp = noc_ports.Op
SPAN = 256
"""A processor has two of these, and copies from one to the other."""
NEVER_SLEEP = [op for op in Op if op not in (Op.RESERVE, Op.WAIT)]


def _set_up(random: Random, processor: Processor) -> str:
    flags = {name: random.random() < 0.3 for name in ("filled", "on_tensor")}
    base = BUFFERS + SPAN * processor
    return set_up(processor, base, random.choice((0, 16, 32, 48)), random.randrange(6), **flags)


def _buffer(random: Random, processor: Processor) -> str:
    op = random.choice(NEVER_SLEEP)
    address = BUFFERS + SPAN * processor + 16 * random.randrange(-1, 8)
    return buffer(op, processor, address if op in ASSIGNMENTS else random.randrange(4)) + note(RESULT)


def _atomic(random: Random, processor: Processor) -> str:
    name = random.choice(("swap", "add", "and", "or", "xor", "min", "max", "minu", "maxu"))
    return f"addi x5, x1, {random.randrange(0, 2 * SPAN, 4)}; amo{name}.w x6, x7, (x5); add x7, x7, x6;"


def _memory(random: Random, processor: Processor) -> str:
    """Copies a word of L1 by way of the processor's private RAM. A few accesses are misaligned."""
    load, store = (random.randrange(0, 2 * SPAN - 4, random.choice((2, 4, 4))) for _ in range(2))
    return f"lw x5, {load}(x1); sw x5, 0(x2); lw x6, 0(x2); add x7, x7, x6; sw x7, {store}(x1);"


def _control(random: Random, processor: Processor) -> str:
    function = random.choice((Control.HOLD, Control.DESTS, Control.FINISH, Control.RAISE, Control.PLACE))
    return control(function, random.randrange(34), "x7") + note(RESULT)


def _noc(random: Random, processor: Processor) -> str:
    """A NoC atomic, or a copy whose first word has just been stored. A few have misaligned addresses."""
    op, on = random.choice((NocOp.READ, NocOp.WRITE, *noc_ports.ATOMICS)), random.randrange(2)
    here, there = (DATA + SPAN * (2 * processor + n) + 16 * random.randrange(4) for n in range(2))
    start = aim(there + random.choice((0, 0, 0, 1)))
    if op in noc_ports.ATOMICS:
        return start + noc(op, "x7", random.getrandbits(32), on=on, fetch=True) + note(RESULT)
    stored = f"li x10, {here}; li x11, {random.randrange(SPAN - 64)}; sw x7, 0(x10);"
    barrier = NocOp.READ_BARRIER if op is NocOp.READ else NocOp.WRITE_BARRIER
    return start + stored + noc(op, "x10", "x11", on=on) + noc(barrier, on=on)


def random_source(random: Random, processor: Processor, steps: int) -> str:
    """A random program for one processor. Many steps are illegal, so every cause must be tolerated."""
    kinds = [_set_up, _buffer, _buffer, _memory, _atomic, _control, *[_noc] * 3 * (processor in DATA_MOVERS)]
    start = f"li x1, {DATA + 2 * SPAN * processor}; li x2, {RAM_BASE};" + _set_up(random, processor)
    return start + "".join(random.choice(kinds)(random, processor) for _ in range(steps))
