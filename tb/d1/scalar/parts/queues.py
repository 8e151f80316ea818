"""A thread's two queues keep every bit of what they hold, in order, and say exactly how full they are."""

from collections import deque

from .....hw.config import ScalarConfig
from .....hw.d1.scalar.fetch import BUFFERED_BLOCKS
from .....hw.d1.scalar.issue_queue import upcoming_entries
from .....hw.d1.scalar.pipeline import FETCH_BYTES, FETCH_WORDS
from .....hw.d1.scalar.ports import XLEN
from .....hw.riscv.isa import FIELDS, INSTRUCTION_BYTES, Form, Opcode, instructions
from .....sim.golden.riscv.hart import immediate
from ....kit import Rig, case, pack
from ..bench import on_core
from ..wires import Fields, Wires
from .top import Parts

FORMS = {row.match % 128: row.form for row in instructions(XLEN)}


def constant_of(entry: Fields) -> Fields:
    """The immediate, if the instruction has one that its unit uses."""
    form = FORMS[entry["instruction_opcode"]]
    word = sum(entry[f"instruction_{name}"] << field.offset for name, field in FIELDS)
    if form in (Form.ATOMIC, Form.RESERVE):
        return {"constant": 0}
    used = (Form.IMMEDIATE, Form.SHIFT, Form.OFFSET, Form.STORE, Form.BRANCH, Form.UPPER, Form.JUMP)
    return {"constant": immediate(form, word)} if form in used else {}


@case(cycles=2000, when=on_core, top=Parts)
async def the_issue_queue_shows_its_oldest_instructions(rig: Rig[ScalarConfig]) -> None:
    wires = Wires(rig)
    width = rig.config.thread_width
    decode_width = rig.config.decode_width // 2
    for _ in range(6):
        queue: list[Fields] = []
        pc = 0
        for _ in range(250):
            flush = wires.chance(0.03)
            window = [] if flush else queue[:width]
            free = min(decode_width, width + decode_width - len(queue))
            wires.expect("queue_", present=(1 << len(window)) - 1, free=(1 << free) - 1)
            if decode_width > 1:
                wires.expect("queue_", rotation=len(queue) % decode_width)
            decoded_pc = wires.word("queue_decoded_pc")
            pcs = [pc if queue else decoded_pc]
            for slot, entry in enumerate(window):
                wires.expect(f"queue_window_{slot}_", pc=pcs[-1], **entry, **constant_of(entry))
                pcs.append(entry["target"])

            opcodes = [wires.random.choice(list(Opcode)) for _ in range(decode_width)]
            decoded = [
                wires.noise(f"queue_decoded_{n}_", instruction_opcode=op) for n, op in enumerate(opcodes)
            ]
            count = wires.random.randint(0, free)
            queue += [decoded[(len(queue) + n) % decode_width] for n in range(count)]
            for slot, entry in enumerate(queue[: upcoming_entries(width, decode_width)]):
                wires.expect(f"queue_upcoming_{slot}_", **entry)
            taken = wires.random.randint(0, len(window))
            wires.drive("queue_", enqueue=(1 << count) - 1, take=(1 << taken) - 1, flush=flush)
            queue = [] if flush else queue[taken:]
            pc = pcs[taken]
            await wires.step()
        await rig.reset()


@case(cycles=2500, when=on_core, top=Parts)
async def the_fetch_buffer_offers_the_rest_of_its_oldest_block(rig: Rig[ScalarConfig]) -> None:
    wires = Wires(rig)
    width = rig.config.decode_width // 2
    for _ in range(10):
        blocks: deque[Fields] = deque()
        for _ in range(200):
            flush = wires.chance(0.05)
            queued = 0 if flush else len(blocks)
            wires.expect("buffer_", queued=(1 << queued) - 1)
            write = queued < BUFFERED_BLOCKS and wires.chance(0.5)
            count = consumed = 0
            if blocks:
                head = blocks[0]
                first = head["pc"] % FETCH_BYTES // INSTRUCTION_BYTES
                remaining = head["last"] - first + 1
                count = min(width, remaining)
                words = [
                    head["words"] >> FIELDS.size * n & (1 << FIELDS.size) - 1 for n in range(FETCH_WORDS)
                ]
                rotation = wires.random.randrange(width)
                if width > 1:
                    wires.drive("buffer_", rotation=rotation)
                    wires.expect("buffer_bundle_", rotation=rotation)
                wires.expect(
                    "buffer_bundle_",
                    words=pack(
                        [words[(first + (n - rotation) % width) % FETCH_WORDS] for n in range(width)],
                        FIELDS.size,
                    ),
                    pc=head["pc"],
                    taken=(head["taken"] and count == remaining) << count - 1,
                    target=head["target"],
                )
                consumed = wires.random.randint(0, count)
                head["pc"] += INSTRUCTION_BYTES * consumed
                if consumed == remaining:
                    blocks.popleft()
            wires.expect("buffer_bundle_", valid=(1 << count) - 1)

            pc = wires.word("buffer_block_pc")
            last = wires.random.randrange(pc % FETCH_BYTES // INSTRUCTION_BYTES, FETCH_WORDS)
            block = wires.noise("buffer_block_", pc=pc, last=last)
            wires.drive("buffer_", write=write, consumed=(1 << consumed) - 1, flush=flush)
            if flush:
                blocks.clear()
            if write:
                blocks.append(block)
            await wires.step()
        await rig.reset()
