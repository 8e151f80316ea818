"""The vector unit as a whole: both threads, the load macros' schedule, and Dst."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....hw.tensix.sfpu.isa import (
    BACKDOOR,
    MACRO_OPTIONS,
    MACRO_STEP,
    TEMPLATES,
    UNIT_OPCODES,
    VECTOR_OPCODES,
    Format,
    Opcode,
    Place,
    Register,
    Setting,
    Unit,
)
from .....hw.tensix.sfpu.ports import THREADS
from . import formats, mad, rounding, simple
from .arithmetic import Words
from .formats import DstMode
from .state import ALL, LANE, Instruction, State, Step
from .thread import DstCounter, ReplayBuffer

Read = Callable[[int, int, Words], NDArray[np.uint32]]
Write = Callable[[int, int, Words, NDArray[np.uint32]], object]

_UNIT_OF = {opcode: unit for unit, opcodes in UNIT_OPCODES.items() for opcode in opcodes}
_NOP = Opcode.SFPNOP << 24
_DELAYS = 8


class _Access(NamedTuple):
    """What a load or a store does in Dst."""

    thread: int
    address: int
    format: int


class _Scheduled(NamedTuple):
    """What a load macro has left for one sub-unit."""

    source: int
    staging: bool
    as_b: bool
    loaded: int
    store: _Access


class Sfpu:
    """Executes each thread's words at once, and in the order in which they are given. It has no timing.

    Dst is the caller's. `read(thread, tile, elements)` gives its words, and `write(thread, tile, elements,
    words)` sets them. `elements` are places in the tile, from 0 to 1,023 in the order of its faces. Keep
    `mode` up to date, and call `drain` wherever a thread waits for the unit to finish.
    """

    def __init__(self, read: Read, write: Write) -> None:
        self.mode = DstMode()
        self.state = State()
        self._read = read
        self._write = write
        self._replay = [ReplayBuffer() for _ in range(THREADS)]
        self._counters = [DstCounter() for _ in range(THREADS)]
        self._seed_low = 0
        self._schedule: dict[Unit, list[_Scheduled | None]] = {unit: [None] * _DELAYS for unit in Unit}
        self._owners: set[int] = set()
        """The threads whose macros have added to the schedule since it was last empty."""

    def execute(self, thread: int, word: int) -> None:
        for each in self._replay[thread].expand(word):
            if each >> 24 in VECTOR_OPCODES:
                self._step(thread, each)
                continue
            self._counters[thread].execute(each)
            if self.has_scheduled(thread):
                self._step(thread, None)
            if each >> 16 == Opcode.SETC16 << 8 | Setting.SEED_LOW:
                self._seed_low = each & 0xFFFF
            if each >> 16 == Opcode.SETC16 << 8 | Setting.SEED_HIGH:
                self.state.seed((each & 0xFFFF) << 16 | self._seed_low)

    def has_scheduled(self, thread: int) -> bool:
        return thread in self._owners

    def drain(self, thread: int) -> None:
        """Executes what the thread's load macros have left scheduled."""
        while self.has_scheduled(thread):
            self._step(thread, _NOP)

    def _step(self, thread: int, word: int | None) -> None:
        """Executes a vector instruction, if there is one, beside those whose delays have run out."""
        step = Step(self.state)
        due = self._advance(is_instruction=word is not None)
        work = {unit: self._fetch(unit, scheduled) for unit, scheduled in due.items()}
        store = due[Unit.STORE].store if Unit.STORE in due else None

        instruction = Instruction.parse(_NOP if word is None else word)
        opcode = instruction.opcode
        access = _Access(thread, 0, instruction.mod)
        if opcode in (Opcode.SFPLOAD, Opcode.SFPLOADMACRO, Opcode.SFPSTORE):
            access = access._replace(address=self._counters[thread].address(instruction.word))
        may_be_template = opcode not in (Opcode.SFPCONFIG, Opcode.SFPLOADMACRO)
        if may_be_template and instruction.vd >= BACKDOOR and not step.is_set("no_backdoor")[0]:
            self.state.macro_config[instruction.vd - BACKDOOR] = instruction.word
        elif opcode == Opcode.SFPLOADMACRO:
            macro, low = divmod(instruction.vd, 4)
            loaded = access.address % 2 * 4 + low
            self._load(step, loaded, access)
            self._add_to_schedule(macro, loaded, access)
        elif opcode == Opcode.SFPLOAD:
            self._load(step, instruction.vd, access)
        elif opcode == Opcode.SFPLOADI:
            words, bits = formats.load_immediate(instruction.mod, instruction.word & 0xFFFF)
            step.write(instruction.vd, words, bits=bits)
        elif opcode in _UNIT_OF:  # It is discarded if its sub-unit is taken.
            work.setdefault(_UNIT_OF[Opcode(opcode)], instruction)

        for unit, each in sorted(work.items()):
            if each.opcode not in UNIT_OPCODES[unit]:
                continue
            if unit == Unit.STORE:
                self._store(step, each.target, store or access)
            else:
                {Unit.SIMPLE: simple, Unit.MAD: mad, Unit.ROUND: rounding}[unit].execute(step, each)
        step.commit()
        if self._owners and not any(map(any, self._schedule.values())):
            self._owners.clear()

    def _advance(self, *, is_instruction: bool) -> dict[Unit, _Scheduled]:
        """Takes what is due, and counts the other delays down, unless they wait for a vector instruction."""
        if not self._owners:
            return {}
        options = MACRO_OPTIONS.from_bits(self.state.macro_config[Place.MACRO_OPTIONS])
        waits = any(options.counts_instructions >> unit & 1 and any(self._schedule[unit]) for unit in Unit)
        due = {unit: first for unit in Unit if (first := self._schedule[unit][0])}
        for slots in self._schedule.values():
            slots[:] = [*slots[1:], None] if is_instruction or not waits else [None, *slots[1:]]
        return due

    def _add_to_schedule(self, macro: int, loaded: int, access: _Access) -> None:
        options = MACRO_OPTIONS.from_bits(self.state.macro_config[Place.MACRO_OPTIONS])
        store = (
            access if options.store_as_loaded >> macro & 1 else access._replace(format=options.store_format)
        )
        for unit in Unit:
            part = MACRO_STEP.from_bits(self.state.macro_config[Place.SEQUENCE + macro] >> 8 * unit & 0xFF)
            scheduled = _Scheduled(part.source, bool(part.staging), bool(part.as_b), loaded, store)
            if part.source or part.delay:
                self._schedule[unit][part.delay] = scheduled if part.source > 1 else None
        self._owners.add(access.thread)

    def _fetch(self, unit: Unit, scheduled: _Scheduled) -> Instruction:
        """A scheduled instruction's template, with the loaded register put in."""
        words = (_NOP, Opcode.SFPSTORE << 24, *self.state.macro_config[:TEMPLATES])
        template = Instruction.parse(words[scheduled.source - 2])._replace(staging=scheduled.staging)
        if unit == Unit.STORE and scheduled.as_b:
            return template
        if scheduled.as_b:
            return template._replace(vb=scheduled.loaded, vd=scheduled.loaded)
        return template._replace(vc=scheduled.loaded, vd=scheduled.loaded)

    @staticmethod
    def _locate(address: int, *, force_odd: bool) -> tuple[int, Words]:
        """The tile, and each lane's element of it."""
        tile, row = divmod(address, 64)
        return tile, row // 4 * 64 + 2 * LANE + (force_odd or bool(row & 2))

    def _load(self, step: Step, register: int, access: _Access) -> None:
        if register >= Register.CONSTANT_0_8373:
            return
        tile, elements = self._locate(access.address, force_odd=bool(step.is_set("load_odd")[0]))
        words = np.asarray(self._read(access.thread, tile, elements), np.int64)
        values, bits = formats.load(access.format, self.mode, words, step.is_set("fp16_infinity"))
        lanes = (ALL if access.format == Format.INT32_ALL else step.enabled) & ~step.is_set("block_load")
        step.write(register, values, lanes, bits=bits)
        if register < 4:
            captures = step.is_set("track_index") & step.is_set("capture_index")
            step.write(register + 4, 1024 * tile + elements, lanes & captures)

    def _store(self, step: Step, register: int, access: _Access) -> None:
        tile, elements = self._locate(access.address, force_odd=bool(step.is_set("store_odd")[0]))
        words = formats.store(access.format, self.mode, step.registers[register])
        lanes = (ALL if access.format == Format.INT32_ALL else step.enabled) & ~step.is_set("block_store")
        self._write(access.thread, tile, elements[lanes], words[lanes].astype(np.uint32))
