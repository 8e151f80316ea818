"""Replays each core's notes and tagged calls on a model of its tile engine's state."""

from collections.abc import Iterable

from .....hw.tensix.grid.floorplan import Place
from .....hw.tensix.isa import Control, Processor
from .....hw.tensix.math.ports import DrainOp, MathOp
from .....hw.tensix.tiles import Keep
from ...build.notes import Note
from ...build.setups import BUFFER_SHIFT, Startup, Switch
from ...build.tags import Tag
from ...build.vector_setups import SETUPS, State
from ...diagnosis.mistakes import Mistake
from ...diagnosis.warnings import WarningLog
from ...machine.calls import Call, TileOp, as_calls, has_op
from ...machine.history import Batch, CoreHistory
from .halves import Halves
from .mask import ReduceMask
from .routines import Setup, read_setup
from .switches import Switches
from .units import Finding, Unit

_ORDER = (Processor.MATH, Processor.UNPACK, Processor.PACK)
"""The math unit knows most about an operation, and commits a half of Dst before the packer takes it."""
_OPS = (Control.NOTE, MathOp.ACQUIRE, MathOp.COMMIT, MathOp.TILES, MathOp.MATRIX, *TileOp, *DrainOp)


class _Engine:
    """One core's."""

    def __init__(self, history: CoreHistory) -> None:
        self._tags = {processor: history.binaries[processor].tags[Tag.OPERATION] for processor in _ORDER}
        self._units = {processor: Unit(history, processor) for processor in _ORDER}
        self._halves = Halves(history)
        self._mask = ReduceMask(history)
        self._vector_setups = SETUPS[history.binaries[Processor.MATH].kernel.release]
        self._switches = Switches(history)
        self._judged: dict[Processor, set[tuple[int, int]]] = {processor: set() for processor in _ORDER}
        """The pc and buffer of each operation since the unit's state last changed."""

    def take(self, processor: Processor, call: Call) -> Iterable[Finding]:
        match call.op:
            case Control.NOTE:
                return self._note(processor, call)
            case MathOp.ACQUIRE:
                self._halves.acquire()
            case MathOp.COMMIT:
                self._halves.commit()
            case DrainOp.WAIT | DrainOp.TILES:
                self._halves.wait()
            case DrainOp.RELEASE:
                self._halves.release()
            case DrainOp.SEND:
                return *self._halves.send(), *self._mask.send(self._halves.draining, call.a)
            case _:
                return self._operation(processor, call)
        return ()

    def _note(self, processor: Processor, call: Call) -> Iterable[Finding]:
        detail, kind = divmod(call.a, 256)
        if kind == Note.REDUCE_MASK:
            self._mask.set(call.pc, Keep(call.b), by_reduction=bool(detail))
        elif kind == Note.SWITCH:
            yield from self._switches.take(call.pc, Switch(call.b), self._units[processor].init)
        elif kind == Note.VECTOR_INIT:
            loads = self._vector_setups[detail]
            if State.UPPER_REPLAY in loads.needs or State.UPPER_REPLAY in loads.also:
                self._judged[processor].clear()
                self._units[processor].lose_recording(call.pc)
        elif kind == Note.SETUP:
            yield from self._set_up(processor, call, read_setup(detail))

    def _set_up(self, processor: Processor, call: Call, setup: Setup) -> Iterable[Finding]:
        self._judged[processor].clear()
        yield from self._units[processor].set_up(call.pc, setup, call.b)
        if setup.startup is not Startup.NONE:
            yield from self._halves.start_up(processor, call.pc, setup)
            if processor is Processor.PACK:
                yield from self._mask.start_up(setup.startup)

    def _operation(self, processor: Processor, call: Call) -> Iterable[Finding]:
        detail = self._tags[processor].get(call.pc)
        needed = None if detail is None else read_setup(detail)
        if processor is Processor.MATH:
            self._halves.compute(call.pc, needed, (call.a, call.b) if call.op is MathOp.TILES else (call.a,))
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
