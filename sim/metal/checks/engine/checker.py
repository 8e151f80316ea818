"""Replays each core's notes and tagged calls on a model of its tile engine's state."""

from collections.abc import Iterable

from .....hw.tensix.grid.floorplan import Place
from .....hw.tensix.isa import Control, Processor
from .....hw.tensix.math.ports import DrainOp, Keep, MathOp
from ...build.notes import Note
from ...build.setups import BUFFER_SHIFT, Routine, Startup, Switch
from ...build.tags import Tag
from ...diagnosis.mistakes import Mistake
from ...diagnosis.warnings import WarningLog
from ...machine.calls import Call, TileOp, as_calls, has_op
from ...machine.history import Batch, CoreHistory
from .mask import ReduceMask
from .routines import read_setup
from .switches import Switches
from .units import Finding, Unit

_ORDER = (Processor.MATH, Processor.UNPACK, Processor.PACK)
"""The math unit knows most about an operation, and commits a half of Dst before the packer takes it."""
_OPS = (Control.NOTE, MathOp.ACQUIRE, MathOp.COMMIT, MathOp.TILES, MathOp.MULTIPLY, *TileOp, *DrainOp)
_REDUCTIONS = (Routine.REDUCE, Routine.BLOCK_MAX)


class _Engine:
    """One core's."""

    def __init__(self, history: CoreHistory) -> None:
        self._tags = {processor: history.binaries[processor].tags[Tag.OPERATION] for processor in _ORDER}
        self._units = {processor: Unit(history, processor) for processor in _ORDER}
        self._mask = ReduceMask(history)
        self._switches = Switches(history)
        self._judged: dict[Processor, set[tuple[int, int]]] = {processor: set() for processor in _ORDER}
        """The pc and buffer of each operation since the unit's state last changed."""

    def take(self, processor: Processor, call: Call) -> Iterable[Finding]:
        match call.op:
            case Control.NOTE:
                return self._note(processor, call)
            case MathOp.ACQUIRE:
                self._mask.compute(reduces=False)
            case MathOp.COMMIT:
                self._mask.commit()
            case DrainOp.WAIT:
                self._mask.wait()
            case DrainOp.RELEASE:
                self._mask.release()
            case DrainOp.SEND:
                return self._mask.send()
            case _:
                return self._operation(processor, call)
        return ()

    def _note(self, processor: Processor, call: Call) -> Iterable[Finding]:
        detail, kind = divmod(call.a, 256)
        if kind == Note.REDUCE_MASK:
            self._mask.set(call.pc, Keep(call.b), by_reduction=bool(detail))
        if kind == Note.SWITCH:
            return self._switches.take(call.pc, Switch(call.b))
        if kind != Note.SETUP:
            return ()
        setup = read_setup(detail)
        if processor is Processor.PACK and setup.startup is not Startup.NONE:
            self._mask.set(call.pc, Keep.ALL, by_reduction=False)
        self._judged[processor].clear()
        return self._units[processor].set_up(call.pc, setup, call.b)

    def _operation(self, processor: Processor, call: Call) -> Iterable[Finding]:
        detail = self._tags[processor].get(call.pc)
        needed = None if detail is None else read_setup(detail)
        if processor is Processor.MATH:
            self._mask.compute(reduces=needed is not None and needed.routine in _REDUCTIONS)
        key = call.pc, call.b >> BUFFER_SHIFT
        if key in self._judged[processor]:
            return ()
        self._judged[processor].add(key)
        return self._units[processor].operate(call.pc, needed, call.b >> BUFFER_SHIFT)


class EngineChecker:
    """Each processor's calls are judged in their own order, so timing changes nothing."""

    def __init__(self, warnings: WarningLog) -> None:
        self._warnings = warnings
        self._engines: dict[Place, _Engine] = {}
        self._causes: set[tuple[Place, str]] = set()

    def feed(self, history: CoreHistory, batch: Batch) -> None:
        if Processor.MATH not in batch.events:
            return
        if history.core not in self._engines:
            self._engines[history.core] = _Engine(history)
        engine = self._engines[history.core]
        for processor in _ORDER:
            events = batch.events[processor]
            for call in as_calls(events[has_op(events, *_OPS)]):
                for rule, text, cause in engine.take(processor, call):
                    if (history.core, cause) in self._causes:
                        continue
                    if cause:
                        self._causes.add((history.core, cause))
                    self._warnings.report(Mistake(rule, history, processor, call.pc, call.cycle, text))
