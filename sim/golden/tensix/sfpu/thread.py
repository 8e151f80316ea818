"""A thread's front end: its replay buffer, and the counter by which it addresses Dst."""

from .....hw.tensix.sfpu.isa import (
    ADDRESS_BITS,
    ADDRESS_MODIFIER,
    ADDRESS_MODIFIERS,
    COUNTER,
    REPLAY,
    REPLAY_WORDS,
    Format,
    Opcode,
    Setting,
)

_ADDRESSES = 1 << ADDRESS_BITS


class ReplayBuffer:
    def __init__(self) -> None:
        self._words = [0] * REPLAY_WORDS
        self._to_record: list[int] = []
        self._executes = False

    def expand(self, word: int) -> list[int]:
        """The words to execute for this one."""
        if self._to_record:
            self._words[self._to_record.pop(0)] = word
            return [word] if self._executes else []
        if word >> 24 != Opcode.REPLAY:
            return [word]
        fields = REPLAY.from_bits(word)
        places = [(fields.start + n) % REPLAY_WORDS for n in range(fields.count or 64)]
        if not fields.record:
            return [self._words[place] for place in places]
        self._to_record = places
        self._executes = bool(fields.execute)
        return []


class DstCounter:
    def __init__(self) -> None:
        self.counter = 0
        self.carriage_return = 0
        self.offset = 0
        self.modifiers = [0] * ADDRESS_MODIFIERS

    def address(self, word: int) -> int:
        """Of a load or a store, whose address modifier then moves the counter."""
        counted = self.counter % 4 if word >> 16 & 15 == Format.INT32_ALL else self.counter
        address = (word + self.offset + counted) % _ADDRESSES
        modifier = ADDRESS_MODIFIER.from_bits(self.modifiers[word >> 13 & 7])
        if modifier.clear:
            self._set_both(0)
        elif modifier.to_return:
            self._set_both(self.counter + modifier.step)
        else:
            self._step(modifier.step, from_return=modifier.from_return)
        return address

    def execute(self, word: int) -> None:
        """Ignores all but INCRWC, SETRWC and SETC16."""
        fields = COUNTER.from_bits(word)
        index, value = divmod(word & 0xFF_FFFF, 1 << 16)
        match word >> 24:
            case Opcode.INCRWC:
                self._step(fields.dst, from_return=fields.from_return)
            case Opcode.SETRWC if fields.from_counter:
                self._set_both(self.counter + fields.dst)
            case Opcode.SETRWC if fields.set_dst:
                self._set_both(self.carriage_return * fields.from_return + fields.dst)
            case Opcode.SETC16 if index == Setting.DST_OFFSET:
                self.offset = value
            case Opcode.SETC16 if 0 <= index - Setting.ADDRESS_MODIFIER < ADDRESS_MODIFIERS:
                self.modifiers[index - Setting.ADDRESS_MODIFIER] = value % (1 << ADDRESS_MODIFIER.size)

    def _set_both(self, value: int) -> None:
        self.counter = self.carriage_return = value % _ADDRESSES

    def _step(self, step: int, *, from_return: int) -> None:
        if from_return:
            self._set_both(self.carriage_return + step)
        else:
            self.counter = (self.counter + step) % _ADDRESSES
