"""A thread's two queues keep every bit of what they hold, in order, and say exactly how full they are."""

from collections import deque

from .....hw.config import ScalarConfig
from .....hw.d1.scalar.fetch import BUFFERED_BLOCKS
from .....hw.d1.scalar.pipeline import FETCH_BYTES, FETCH_WORDS
from .....hw.riscv.isa import FIELDS, INSTRUCTION_BYTES
from ....kit import Rig, case
from ..bench import on_core
from ..wires import Fields, Wires
from .top import Parts


@case(cycles=2000, when=on_core, top=Parts)
async def the_issue_queue_shows_its_oldest_instructions(rig: Rig[ScalarConfig]) -> None:
    wires = Wires(rig)
    width = rig.config.thread_width
    decode_width = rig.config.decode_width // 2
    for _ in range(6):
        queue: list[Fields] = []
        for _ in range(250):
            window = queue[:width]
            free = min(decode_width, width + decode_width - len(queue))
            wires.expect("queue_", present=(1 << len(window)) - 1, free_entries=free)
            for slot, entry in enumerate(window):
                wires.expect(f"queue_window_{slot}_", **entry)
            decoded = [wires.noise(f"queue_decoded_{number}_") for number in range(decode_width)]
            count = wires.random.randint(0, free)
            taken = wires.random.randint(0, len(window))
            flush = wires.chance(0.03)
            wires.drive("queue_", enqueue_count=count, take=(1 << taken) - 1, flush=flush)
            queue = [] if flush else queue[taken:] + decoded[:count]
            await wires.step()
        await rig.reset()


@case(cycles=2500, when=on_core, top=Parts)
async def the_fetch_buffer_offers_the_rest_of_its_oldest_block(rig: Rig[ScalarConfig]) -> None:
    wires = Wires(rig)
    width = rig.config.decode_width // 2
    for _ in range(10):
        blocks: deque[Fields] = deque()
        for _ in range(200):
            wires.expect("buffer_", level=len(blocks))
            write = len(blocks) < BUFFERED_BLOCKS and wires.chance(0.5)
            count = consumed = 0
            if blocks:
                head = blocks[0]
                first = head["pc"] % FETCH_BYTES // INSTRUCTION_BYTES
                remaining = head["last"] - first + 1
                count = min(width, remaining)
                wires.expect(
                    "buffer_bundle_",
                    words=head["words"] >> FIELDS.size * first,
                    pc=head["pc"],
                    taken=head["taken"] and count == remaining,
                    target=head["target"],
                )
                consumed = wires.random.randint(0, count)
                head["pc"] += INSTRUCTION_BYTES * consumed
                if consumed == remaining:
                    blocks.popleft()
            wires.expect("buffer_bundle_", count=count)

            pc = wires.word("buffer_block_pc")
            last = wires.random.randrange(pc % FETCH_BYTES // INSTRUCTION_BYTES, FETCH_WORDS)
            block = wires.noise("buffer_block_", pc=pc, last=last)
            flush = wires.chance(0.03)
            wires.drive("buffer_", write=write, consumed=consumed, flush=flush)
            if write:
                blocks.append(block)
            if flush:
                blocks.clear()
            await wires.step()
        await rig.reset()
