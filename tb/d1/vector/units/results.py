"""Unit tests of how results reach a vector register or the scalar core, for all four threads."""

from collections import deque
from operator import itemgetter

import numpy as np

from .....hw.config import VectorConfig
from .....hw.d1.isa import REGISTERS, TABLE, VECTOR_BYTES
from .....hw.d1.scalar.ports import XLEN
from .....hw.d1.vector.ports import THREADS, VECTOR_FLAGS
from .....hw.d1.vector.simd.ports import LATENCY
from .....hw.d1.vector.simd_stage import SimdStage
from .....hw.riscv.isa import FIELDS, Opcode
from .....sim.golden.bit_fields import split
from .....sim.golden.d1.vector import VectorContext
from .....sim.golden.matmul import Engine
from ....kit import Rig, case, pack
from ....kit.pins import Pins, sparse_or_dense
from ..ops import Op
from .decoded import Fields, any_word, chosen_operands, predecode, prefixed
from .front_end import FrontEnd
from .offered import Issuer, Offer, Offered

OPERAND_PORTS = {"va": "operands_0", "vb": "operands_1", "vd": "operands_2"}


class StageAlone(Offered):
    """The top level for the SIMD stage."""

    def __init__(self, config: VectorConfig) -> None:
        super().__init__(SimdStage())


@case(cycles=5000, top=StageAlone)
async def the_simd_stage_reads_and_writes_its_own_threads_registers(rig: Rig[VectorConfig]) -> None:
    random, pins, results = rig.new_random(), Pins(rig, ""), rig.scoreboard("scalar_result")
    model = VectorContext(rig.config, 0, bytearray(VECTOR_BYTES), Engine(rig.config.matmul))
    issuer = Issuer(rig, "", random, list(OPERAND_PORTS.values()))
    effects: deque[list[Fields | None]] = deque()  # Each instruction's write, after each of its steps.
    for name in random.choices(("vadd", "vfmadd", "vsplat", "vslli", "vmul", "vread", "vflags"), k=600):
        row, thread = TABLE[name], random.randrange(THREADS)
        op = Op(any_word(random, row), random.getrandbits(XLEN))
        operands = row.fields(op.word)
        model.registers[:] = rig.rng.integers(256, size=model.registers.shape, dtype=np.uint8)
        model.mask, model.flags = random.getrandbits(VECTOR_BYTES), random.getrandbits(VECTOR_FLAGS.size)
        fields = {"thread": thread, "step": 0, "state_mask": model.mask}
        fields |= prefixed("op", predecode(op, 0, rig.config.sets)) | chosen_operands(op.word)
        fields |= prefixed("state_flags", split(VECTOR_FLAGS, model.flags))
        read = ("va", "vb", "vd") if operands.get("masked") or fields["op_control_reads_vd"] else ("va", "vb")
        numbers = {OPERAND_PORTS[each]: operands[each] for each in read if each in operands}
        issuer.waiting.append(
            Offer(fields, [(port, n, pack(model.registers[n], 8)) for port, n in numbers.items()])
        )
        effect = model.execute(*op)
        if op.is_query:
            results.expect({"thread": thread, "rd": operands["rd"], "value": effect.result}, op)
        writes = [
            {"write_address": REGISTERS * thread + vd, "write_data": data} for vd, data in effect.writes
        ]
        steps = 1 << operands["size"] if name == "vmul" else 1
        effects.append([*[None] * (steps - 1), writes[0] if writes else None])

    in_flight: deque[Fields | None] = deque([None] * (LATENCY + 1))
    steps_left: list[Fields | None] = []
    queries: deque[bool] = deque([False, False])
    before = 0
    while effects or steps_left or any(in_flight) or any(queries):
        issuer.gaps = 0.8 * (rig.cycle % 200 > 100)
        pauses = random.random() < 0.1
        pins.write(pause=pauses)
        await rig.step()
        idle = not (steps_left or any(in_flight) or any(queries))
        pins.expect({"idle": idle, "issue_free": not (pauses or steps_left)})
        pins.expect({"scalar_result_valid": queries.popleft()})
        write = in_flight.popleft()
        pins.expect({"write_enable": write is not None} | (write or {}))
        pins.expect({"finishing_valid": in_flight[0] is not None})
        pins.expect({"reading": issuer.issued > before})
        before = issuer.issued
        issuer.clock()
        steps_left += effects.popleft() if issuer.issued > before else []
        queries.append(issuer.issued > before and not any(steps_left))
        in_flight.append(steps_left.pop(0) if steps_left else None)


@case(cycles=5000, top=FrontEnd)
async def each_threads_scalar_result_waits_its_turn_and_a_dropped_query_gives_0(
    rig: Rig[VectorConfig],
) -> None:
    random, pins = rig.new_random(), Pins(rig, "results_")
    expected, taken = rig.scoreboard("results_o", key=itemgetter("thread")), rig.monitor("results_o")
    rig.sink("results_o", stall=0.4)
    held: set[int] = set()
    for _ in range(2000):
        free = [thread for thread in range(THREADS) if thread not in held]
        thread = free.pop(random.randrange(len(free))) if free and random.random() < 0.5 else None
        beat = {
            "thread": thread or 0,
            "rd": sparse_or_dense(random, FIELDS["rd"].width),
            "value": random.getrandbits(XLEN),
        }
        pins.write(i_valid=thread is not None, **prefixed("i", beat))
        arriving = [beat] if thread is not None else []
        for each in range(THREADS):
            word = split(FIELDS, random.getrandbits(FIELDS.size))
            word["opcode"] = Opcode.CUSTOM_3 ^ 1 << random.randrange(FIELDS["opcode"].width)
            if each in free and random.random() < 0.15:
                word |= {"opcode": Opcode.CUSTOM_3, "rd": sparse_or_dense(random, FIELDS["rd"].width)}
                arriving.append({"thread": each, "rd": word["rd"], "value": 0})
            pins.write(**prefixed(f"dropped_{each}", word))
        await rig.step()
        pins.expect(
            {"o_valid": bool(held), "busy": sum(1 << each for each in held | {thread} if each is not None)}
        )
        if taken.transferred:
            held.remove(taken.beats[-1]["thread"])
        for result in arriving:
            if result["rd"]:
                held.add(result["thread"])
                expected.expect(result)
        if random.random() < 0.01:
            await rig.reset()
            held.clear()
    pins.write(i_valid=0, **{f"dropped_{each}_opcode": 0 for each in range(THREADS)})
