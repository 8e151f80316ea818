"""The state of a card's unpacker, math unit or packer, and the mistakes that it shows."""

from collections.abc import Iterator
from typing import NamedTuple

from .....hw.tensix.isa import Processor
from .....hw.tensix.tiles import WORD_FORMATS
from ...build.setups import FORMATS, Routine, Startup
from ...diagnosis.mistakes import Rule
from ...machine.history import CoreHistory, called
from .ports import Port
from .routines import BY_PRODUCT, Setup

_UNITS = {Processor.UNPACK: "the unpacker", Processor.MATH: "the math unit", Processor.PACK: "the packer"}
_PORTS = {
    Processor.UNPACK: (("Src A", "reconfig_data_format_srca"), ("Src B", "reconfig_data_format_srcb")),
    Processor.MATH: (),
    Processor.PACK: (("the packer", "pack_reconfig_data_format"),),
}
_TILIZES = (Routine.TILIZE, Routine.FAST_TILIZE, Routine.TILIZE_TO_REDUCE)
_INITS = {"pack_untilize_block": "pack_untilize_init", "unary_bcast": "unary_bcast_init"}


class Finding(NamedTuple):
    rule: Rule
    text: str
    cause: str | None = None
    """If several lines can suffer from one omission, a name for it. Only the first is reported."""


class Init(NamedTuple):
    setup: Setup
    pc: int


class Unit:
    """What the calls of one processor have set up."""

    def __init__(self, history: CoreHistory, processor: Processor) -> None:
        self._history = history
        self._processor = processor
        self._ports = [Port(history, processor, *names) for names in _PORTS[processor]]
        self._startup = Startup.NONE
        self._init: Init | None = None
        self._unended: dict[Routine, Init] = {}
        """Those that have an uninit, by `_family`. Another init of the unpacker does not undo all of one."""
        self._work: int | None = None
        """The pc of the first operation."""

    @property
    def init(self) -> Init | None:
        return self._init

    def set_up(self, pc: int, setup: Setup, formats: int) -> Iterator[Finding]:
        """Takes a start-up, an init, an uninit or a reconfig."""
        if setup.startup is Startup.ONCE and self._work is not None:
            yield Finding(
                Rule.LATE_STARTUP,
                f"calls compute_kernel_hw_startup after work began at {self._where(self._work)}: on a card "
                "it rewrites the engine's settings while tiles may be on their way, and resets the hand-over "
                "of Dst. Call it only first, and use reconfig_data_format or pack_reconfig_data_format here",
            )
        if setup.startup is not Startup.NONE:
            self._startup = setup.startup
            self._unended.clear()
            if self._processor is Processor.UNPACK and self._init and self._init.setup.transposes:
                self._lose(setup, pc)
        if setup.routine is not Routine.KEPT:
            self._program(Init(setup, pc))
        if formats:
            fields = FORMATS.from_bits(formats)
            for port, name in zip(self._ports, "ab", strict=False):
                if new := fields[name]:
                    old = fields[f"old_{name}"]
                    acts = port.configure(pc, new - 1, old - 1 if old else None)
                    if acts and setup.routine is Routine.KEPT and self._processor is Processor.PACK:
                        self._reset_strides(pc)

    def operate(self, pc: int, needed: Setup | None, buffer: int) -> Iterator[Finding]:
        """Takes this unit's part of an operation. A vector function needs no setup, but the start-up."""
        if self._work is None:
            self._work = pc
        if self._startup is Startup.NONE:
            yield Finding(
                Rule.NO_STARTUP,
                "uses the tile engine before any start-up: a card would use the formats and the Dst state "
                "that the last program left, and give wrong data or hang. "
                "Call compute_kernel_hw_startup first in the kernel",
                cause="start-up",
            )
        elif needed and needed.routine is not Routine.KEPT:
            yield from self._check_program(pc, needed)
            if self._ports:
                yield from self._check_format(needed, buffer)

    def lose_recording(self, pc: int) -> None:
        """Takes a vector init that records over the matrix unit's half of the replay buffer."""
        if self._init and self._init.setup.is_recorded:
            self._lose(self._init.setup, pc)

    def _lose(self, setup: Setup, pc: int) -> None:
        """The call at `pc` ends the unit's program, although it is no uninit."""
        self._init = Init(setup._replace(routine=Routine.ENDED), pc)

    def _program(self, init: Init) -> None:
        if init.setup.routine is Routine.ENDED:
            self._end(init)
            return
        self._init = init
        if init.setup.uninit and self._processor is not Processor.MATH:
            self._unended[self._family(init.setup.routine)] = init
        elif init.setup.routine is Routine.PACK_TILES:
            self._unended.clear()

    def _end(self, uninit: Init) -> None:
        """It undoes only its own init, and leaves the program of a later one in place."""
        routine = Routine(uninit.setup.variant)
        if self._init and self._init.setup.routine is routine:
            self._init = uninit
        self._unended = {
            key: each for key, each in self._unended.items() if each.setup.routine is not routine
        }

    def _family(self, routine: Routine) -> Routine:
        """The inits of one family write the same settings, so each replaces the one before."""
        return Routine.TILIZE if self._processor is Processor.PACK or routine in _TILIZES else routine

    def _reset_strides(self, pc: int) -> None:
        """A reconfig gives the packer the strides of plain tiles, which no tilize or untilize has."""
        if self._init and self._init.setup.uninit:
            self._lose(self._init.setup, pc)

    def _check_program(self, at: int, needed: Setup) -> Iterator[Finding]:
        own = self._family(needed.routine) if needed.uninit else None
        unended = next((each for family, each in self._unended.items() if family is not own), None)
        if not unended and self._init and self._init.setup.suits(needed, self._processor):
            return
        operation, remedy = needed.names
        if needed.routine in (Routine.COPY, Routine.PACK_TILES):
            # Other calls are made of these two.
            operation = called(self._history.binaries[self._processor], at, operation)
            remedy = _INITS.get(operation, remedy)
        unit = _UNITS[self._processor]
        if unended:
            setup, pc = unended
            yield Finding(
                Rule.MISSING_UNINIT,
                f"runs {operation} while {unit} is still set up for {setup.names.operation}, since "
                f"{self._where(pc)}: a card would scramble the tile's rows. Call {setup.uninit} first",
                cause=self._where(pc),
            )
        elif not self._init:
            text = f"runs {operation}, but no init has set {unit} up: a card would run the last program's"
            yield Finding(Rule.WRONG_INIT, f"{text} operation, or hang. Call {remedy} first")
        else:
            setup, pc = self._init
            if setup.routine is Routine.ENDED:
                state = f"{self._where(pc)} ended {unit}'s setup: a card would give wrong data"
            else:
                other = setup.names.operation
                state = f"{self._where(pc)} last set {unit} up, for {other}: a card would do that instead"
            yield Finding(Rule.WRONG_INIT, f"runs {operation}, but {state}, or hang. Call {remedy} first")

    def _check_format(self, needed: Setup, buffer: int) -> Iterator[Finding]:
        port = self._ports[needed.through_b]
        if port.suits(buffer):
            return
        if self._takes_either_src(needed, buffer) and any(each.suits(buffer) for each in self._ports):
            return
        if self._processor is Processor.PACK:
            action, harm = "packs into", "write the tile in that format"
        else:
            action, harm = "unpacks", "read the tile's bytes as that format"
        yield Finding(
            Rule.WRONG_FORMAT,
            f"{action} {port.describe(buffer)}, but {port.explain(buffer)}: a card would {harm}. "
            f"Call {port.reconfig}({buffer}) first{_hint(needed)}",
        )

    def _takes_either_src(self, needed: Setup, buffer: int) -> bool:
        if needed.routine is Routine.UNARY_BCAST:
            # It depends on whether the card unpacks a 32-bit tile straight to Dst.
            return self._history.buffers[buffer].plan.format in WORD_FORMATS
        # A kernel that starts with a long init may be for v0.67, which does not swap the operands.
        return _sums_by_product(needed) and self._startup is Startup.FULL_INIT

    def _where(self, pc: int) -> str:
        return self._history.where(self._processor, pc)


def _sums_by_product(setup: Setup) -> bool:
    return setup.routine is Routine.REDUCE and setup.variant == BY_PRODUCT


def _hint(needed: Setup) -> str:
    """For the operations whose first operand goes through Src B."""
    if needed.routine is Routine.MATMUL:
        return ". A matmul takes its first operand through Src B, so it starts up with SrcOrder::Reverse"
    if _sums_by_product(needed):
        return '. A sum of rows takes its scaler through Src A, but not with Device(release="0.67")'
    return ""
