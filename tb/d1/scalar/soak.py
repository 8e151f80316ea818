"""The soak test of `d1_scalar`: random programs in lock-step with the reference model.

It uses the regression's generator and checker, but on the native engine, which is much quicker than cocotb.
`tests/hw/test_scalar_soak.py` calls it.
"""

from collections import Counter
from random import Random

import numpy as np

from ....hw.config import LINE_BYTES, ScalarConfig
from ....hw.d1.scalar.ports import Cause, State
from ....sim.catalogue import BLOCKS
from ....sim.engine.banks import Banks
from ....sim.engine.native import Engine, Topology
from ....sim.golden.d1.scalar import Context
from ....sim.verilog.emit import Design
from .checker import Checker, Retired, Status
from .generator import generate
from .snippets import SHARED, Recipe

NODE = 0
SLICE_CYCLES = 1000
MOST_CYCLES = 5_000_000


def soak(config: ScalarConfig, instructions: int) -> Counter[str]:
    """Checks programs from seed 0 up, until that many instructions have retired. Returns them by name."""
    design, names, seed = BLOCKS["d1_scalar"].design(config), Counter[str](), 0
    while names.total() < instructions:
        try:
            _run(config, design, seed, names)
        except AssertionError as error:
            raise AssertionError(f"the program with seed {seed}: {error}") from None
        seed += 1
    return names


def _run(config: ScalarConfig, design: Design, seed: int, names: Counter[str]) -> None:
    """Generates the program for `seed`, runs it to its end, and checks its trace, status and memory."""
    random, threads = Random(seed), range(config.threads)
    length = random.choice((100, 400, 1500))  # From well inside the instruction cache to far beyond it.
    program = generate(Recipe(threads=len(threads), length=length, passes=6000 // length, custom=False), seed)
    context = Context(x=random.randrange(256), y=random.randrange(256), started=2 ** len(threads) - 1)
    checker, topology = Checker(program, program.image(config.sram_size), names), Topology()
    # For most programs, the host competes in every cycle for a bank that the threads use.
    crowded = random.choice((SHARED.start, *(program.labels[f"data_{thread}"] for thread in threads)))
    topology.add(design, x=context.x, y=context.y, host_request_address=crowded, host_response_ready=1)
    groups = [port.group for port in design.top.ports if port.field == "valid"]
    retires, completes = ([g for g in groups if g.startswith(kind)] for kind in ("retire", "complete"))

    with Engine(topology, threads=1) as engine:

        def status(thread: int) -> Status:
            state, cause, *numbers = (engine.get(NODE, f"status_{thread}_{name}") for name in Status._fields)
            return Status(State(state), Cause(cause), *numbers)

        sram = Banks(engine, NODE, config.sram, "sram.crossbar_bank")
        end = max(program.lines) + LINE_BYTES
        engine.run_until_idle(MOST_CYCLES)
        sram.load(0, bytes(checker.memory[:end]))
        for stream in retires + completes:
            engine.record(NODE, stream)
        for thread in threads:
            checker.start(thread, context)
        engine.set(NODE, "host_request_valid", int(random.random() < 0.7))
        engine.set(NODE, "start", context.started)
        engine.run(1)
        engine.set(NODE, "start", 0)
        for _ in range(MOST_CYCLES // SLICE_CYCLES):
            stopped = all(status(thread).state != State.RUNNING for thread in threads)
            engine.run(SLICE_CYCLES)
            _follow(checker, engine, retires, completes)
            if stopped:
                break
        for thread in threads:
            checker.threads[thread].finish(status(thread))
            assert status(thread).state == State.EXITED, f"thread {thread} is {status(thread)}"
        memory = sram.read(0, end).tobytes()
    checker.check_memory({address: memory[address : address + LINE_BYTES] for address in program.lines})


def _follow(checker: Checker, engine: Engine, retires: list[str], completes: list[str]) -> None:
    """Drains the engine's recorded trace into the checker, in retirement order."""
    retired, completed = (
        np.concatenate([engine.drain(NODE, stream) for stream in streams]) for streams in (retires, completes)
    )
    for _, thread, rd, value in sorted(completed[["cycle", "thread", "rd", "value"]].tolist()):
        checker.threads[thread].results[rd].append(value)
    retired = retired[np.lexsort((retired["slot"], retired["cycle"]))]
    for number, thread in checker.threads.items():
        thread.retired += map(
            Retired._make, retired[retired["thread"] == number][list(Retired._fields)].tolist()
        )
        thread.advance()
