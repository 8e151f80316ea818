"""Tables of a peripheral's 32-bit registers. One table gives the RTL, the C header and the docs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

from amaranth import Cat, Elaboratable, Module, Mux, Shape, Signal, Value
from amaranth.lib import data

REGISTER_BITS = 32
REGISTER_BYTES = REGISTER_BITS // 8


class Access(Enum):
    """What the bus can do to a register. The value is its usual abbreviation."""

    READ_ONLY = "RO"
    READ_WRITE = "RW"  # It is 0 after a reset.
    PULSE = "WO"  # Each 1 that is written acts once. It reads as 0.
    WRITE_1_TO_CLEAR = "W1C"  # The hardware sets its bits.


@dataclass(frozen=True)
class Field:
    """Some bits of a register, from bit `low` up."""

    name: str
    low: int
    shape: int | type[Enum]
    """A width, or an enum of Amaranth's."""
    meaning: str

    @property
    def width(self) -> int:
        return Shape.cast(self.shape).width

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.low


@dataclass(frozen=True)
class Register:
    """One with no `fields` is a single number. Bits that are in no field read as 0."""

    name: str
    offset: int
    access: Access
    meaning: str
    fields: tuple[Field, ...] = ()
    lockable: bool = False
    """It refuses writes while its bank is `locked`."""

    @property
    def layout(self) -> data.FlexibleLayout:
        fields = self.fields or (Field("value", 0, REGISTER_BITS, self.meaning),)
        members: dict[int | str, data.Field] = {f.name: data.Field(f.shape, f.low) for f in fields}
        return data.FlexibleLayout(REGISTER_BITS, members)

    @property
    def mask(self) -> int:
        return sum(field.mask for field in self.fields) or (1 << REGISTER_BITS) - 1


class RegisterMap:
    """A block's registers, which are found by name, and any other `constants` that its driver needs."""

    def __init__(self, block: str, *registers: Register, constants: Mapping[str, int]) -> None:
        self.block = block
        self.constants = constants
        self._registers = {register.name: register for register in registers}

    def __getitem__(self, name: str) -> Register:
        return self._registers[name]

    def __iter__(self) -> Iterator[Register]:
        return iter(self._registers.values())


class RegisterBank(Elaboratable):
    """The storage and the address decoding of a `RegisterMap`. A read has no side effect.

    `bank[name]` is a register's fields. The user drives those of a read-only register, and reads the others,
    which change in the cycle after a write. `bank.raised[name]` sets bits of a write-1-to-clear register,
    and wins over a write in the same cycle.
    """

    def __init__(self, table: RegisterMap, *, offset_bits: int) -> None:
        self._table = table
        self._values = {each.name: Signal(each.layout, name=each.name) for each in table}
        self.raised = {
            each.name: Signal(each.layout, name=f"{each.name}_raised")
            for each in table
            if each.access is Access.WRITE_1_TO_CLEAR
        }
        self.locked = Signal()
        self.write = Signal()
        self.write_offset = Signal(offset_bits)
        self.write_data = Signal(REGISTER_BITS)
        self.write_strobes = Signal(REGISTER_BYTES)
        self.write_refused = Signal()
        """No register is at `write_offset`, or it is read-only or locked."""
        self.read_offset = Signal(offset_bits)
        self.read_data = Signal(REGISTER_BITS)
        self.read_refused = Signal()
        """No register is at `read_offset`."""

    def __getitem__(self, name: str) -> data.View:
        return self._values[name]

    @property
    def interrupt(self) -> Value:
        """Whether a bit is set in both `irq_status` and `irq_enable`, for a table that has those."""
        return (self["irq_status"].as_value() & self["irq_enable"].as_value()).any()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        with m.Switch(self.read_offset):
            for register in self._table:
                with m.Case(register.offset):
                    if register.access is not Access.PULSE:
                        m.d.comb += self.read_data.eq(self[register.name])
            with m.Default():
                m.d.comb += self.read_refused.eq(1)

        strobed_bits = Signal(REGISTER_BITS)
        m.d.comb += strobed_bits.eq(Cat(strobe.replicate(8) for strobe in self.write_strobes))
        selects = []
        for register in self._table:
            if register.access is not Access.READ_ONLY:
                selected = Signal(name=f"{register.name}_selected")
                is_open = ~self.locked if register.lockable else 1
                m.d.comb += selected.eq((self.write_offset == register.offset) & is_open)
                self._store(m, register, selected, strobed_bits)
                selects.append(selected)
        m.d.comb += self.write_refused.eq(~Cat(selects).any())
        return m

    def _store(self, m: Module, register: Register, selected: Signal, strobed_bits: Signal) -> None:
        value = self[register.name].as_value()
        ones = self.write_data & strobed_bits
        written = Mux(self.write & selected, ones, 0)
        if register.access is Access.READ_WRITE:
            with m.If(self.write & selected):
                m.d.sync += value.eq(((value & ~strobed_bits) | ones) & register.mask)
        elif register.access is Access.PULSE:
            m.d.sync += value.eq(written & register.mask)
        else:
            raised = self.raised[register.name].as_value()
            m.d.sync += value.eq(((value & ~written) | raised) & register.mask)
