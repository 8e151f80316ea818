"""Runs the models of the stages together, against the core's own logic."""

from .....hw.common.sram.bank import Bank
from .....hw.common.sram.top import Sram
from .....hw.config import ScalarConfig
from .....hw.d1.guard import StackCheck
from .....hw.d1.scalar.address_unit import AddressUnit
from .....hw.d1.scalar.control_unit import ControlUnit
from .....hw.d1.scalar.fetch import FetchBuffer
from .....hw.d1.scalar.issue_queue import IssueQueue
from .....hw.d1.scalar.multicycle_unit import MulticycleUnit
from .....hw.d1.scalar.predictor import Predictor
from .....hw.d1.scalar.registers import RegisterFile
from .....hw.d1.scalar.scheduler import Scheduler
from .....hw.d1.scalar.scoreboard import Scoreboard
from .....hw.riscv.alu import IntegerUnit
from .....hw.riscv.decoder import Decoder
from ....kit import Rig, case
from ....kit.shell import Shell
from ..bench import on_core
from ..wires import Wires
from .counters import Counters
from .execute import Execute
from .front_end import Decode, Fetch
from .retire import Rates, Retire

GLUE = Shell(
    *(Sram, Bank, Predictor, FetchBuffer, Decoder, IssueQueue, Scoreboard, RegisterFile, Scheduler),
    *(IntegerUnit, StackCheck, ControlUnit, AddressUnit, MulticycleUnit),
)

STARTING = Rates(fault=0, redirect=0, start=0.5, credit=0.5)
STEADY = Rates(fault=0, redirect=0.1, start=0, credit=0.5)
OUT_OF_CREDITS = Rates(fault=0, redirect=0, start=0, credit=0.01)
FAULTING = Rates(fault=0.15, redirect=0.3, start=0.4, credit=0.3)
STOPPING = Rates(fault=0.25, redirect=0.3, start=0.01, credit=0.5)
PHASES = (
    (STARTING, 10),
    (STEADY, 120),
    (OUT_OF_CREDITS, 130),
    (FAULTING, 260),
    (STOPPING, 70),
    (FAULTING, 10),
)
"""Each with its cycles. The last leaves work in flight for the next reset to clear."""


@case(cycles=4000, when=on_core, top=GLUE)
async def every_stage_follows_its_model_whatever_the_units_give(rig: Rig[ScalarConfig]) -> None:
    wires = Wires(rig)
    for _ in range(4):
        fetch = Fetch(wires)
        decode = Decode(wires)
        execute = Execute(wires)
        retire = Retire(wires)
        counters = Counters(wires)
        for rates in (rates for rates, cycles in PHASES for _ in range(cycles)):
            retirement = retire.cycle(execute.ops, rates)
            issued, execute_idle = execute.cycle(retirement, retire.results, rates)
            counters_idle = counters.cycle(retirement, issued, fetch.missing)
            fetch_idle = fetch.cycle(retirement)
            decode.cycle()
            sram_idle = wires.chance(0.9)
            wires.drive("sram__", idle=sram_idle)
            at_rest = all((execute_idle, counters_idle, fetch_idle, sram_idle))
            wires.expect("", idle=at_rest and not retirement.running)
            await wires.step()
        await rig.reset()
