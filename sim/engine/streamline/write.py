"""Writes the whole program: the partitions, the flags that say which to evaluate, and the clock cycle.

Each partition has a bit in a word of flags, and the partitions of one word are one function. A value that
changes sets the flags of those that read it: at once if it is combinational, and for the next cycle if it is
state. A register is updated in place, unless something later in the cycle reads it. Then its new value goes
to a shadow, which is copied over it at the clock edge.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from ...verilog.emit import RESET
from .bits import WORD, Node, nodes_in, ones, width_of
from .expressions import Context, variable
from .flatten import Netlist
from .layout import LINE_BYTES, WORD_BYTES, Layout, lane_bytes, node_bytes, value_bytes
from .moves import when
from .partition import Phase
from .plan import FLAGS_A_WORD, Plan, whole_words
from .statements import Statements
from .updates import Load, Step, Store

_FLAG_BYTES = FLAGS_A_WORD // 8
_MOST_WORDS_WITHOUT_A_BRANCH = 3
_SPARE_BYTES = 2 * LINE_BYTES
"""A load of a block may reach this far past its value."""
_PRELUDE = Path(__file__).with_name("prelude.h")

Readers = frozenset[int]
"""The numbers of some flags."""


@dataclass(frozen=True, eq=False)
class Program:
    """A design in C. `dojix_tick(state, cycle)` runs one cycle of one copy, whose state is `size` bytes."""

    header: str
    functions: tuple[str, ...]
    """Each can be compiled apart, after the header."""
    size: int
    image: bytes
    """The start of the state at power-up. The rest is 0."""
    flag_bytes: int
    """The flags come first. Whoever changes a memory from outside must set them all."""
    ports: Mapping[str, int]
    """Where each port is in the state."""
    memories: Mapping[str, tuple[int, int]]
    """Where each macro's memory starts, and the bytes from one row to the next."""
    paths: Mapping[str, list[str]]
    """For each output, the inputs that reach it with no register between."""


class Writer:
    def __init__(self, netlist: Netlist) -> None:
        self._netlist = netlist
        self._plan = plan = Plan(netlist)
        first_commit = whole_words(max(self._plan.partitions, default=0) + 1)
        large = (register for register in plan.shadowed if node_bytes(register) > WORD_BYTES)
        self._commits = {register: flag for flag, register in enumerate(large, first_commit)}
        """The flag that has a large register copied from its shadow. Small ones are copied every cycle."""
        self._words = whole_words(first_commit + len(self._commits)) // FLAGS_A_WORD
        self._layout = Layout()
        self._context = Context(self._layout, netlist.memories)
        self._flag_bytes = -(-self._words * _FLAG_BYTES // LINE_BYTES) * LINE_BYTES
        self._layout.take(2 * self._flag_bytes)  # This cycle's, and then the next one's.
        self._targets: dict[Node | str, Node] = {register: register for register in self._plan.updates.loads}
        self._small = self._place_shadows(plan.shadowed)
        self._ports = self._place_ports()

    def _place_shadows(self, shadowed: list[Node]) -> tuple[int, int]:
        """Returns the start and the size of the small registers that have shadows, which follow them."""
        layout = self._layout
        for register in shadowed:
            self._targets[register] = Node("shadow", register.width, lanes=register.lanes)
        start = layout.start_region()
        offsets = {each: layout.offset(each) for each in shadowed if each not in self._commits}
        size = layout.start_region() - start
        layout.size += size
        for register, offset in offsets.items():
            layout.place(self._targets[register], offset + size)
        return start, size

    def _place_ports(self) -> dict[str, int]:
        """Also leaves room for a copy of the inputs, which follows them."""
        layout = self._layout
        start = layout.start_region()
        inputs = {node.name: layout.offset(node) for node in nodes_in(*self._netlist.inputs.values())}
        self._input_bytes = layout.start_region() - start
        layout.size += self._input_bytes
        outputs = {name: Node("output", width_of(bits)) for name, bits in self._netlist.outputs.items()}
        self._targets.update(outputs)
        return inputs | {name: layout.offset(node) for name, node in outputs.items()}

    def program(self) -> Program:
        words: dict[int, list[str]] = defaultdict(list)
        for number in self._plan.partitions:
            words[number // FLAGS_A_WORD] += when(
                f"flags & {1 << number % FLAGS_A_WORD:#x}u", self._partition(number)
            )
        functions = [
            _function(f"part_{word}", [f"u32 flags = s->w[{word}];", f"s->w[{word}] = 0;", *lines])
            for word, lines in words.items()
        ]
        functions += [_function("sample_inputs", self._sample_inputs()), _function("commit", self._commit())]
        functions.append("\n".join([*self._reset(), *self._tick(list(words))]))
        self._fill_initial_values()
        memories = self._place_memories()
        size = self._layout.start_region() + _SPARE_BYTES
        context = self._context
        header = [
            f"#define STATE_BYTES {size}",
            *(
                f"#define MEMORY_{number} {memories[name][0]}"
                for name, number in context.memory_numbers.items()
            ),
            _PRELUDE.read_text(encoding="utf-8"),
            *(f"VECTORS({lanes})" for lanes in sorted(context.lane_counts)),
            *(
                f"static const u32 {name}[] = {{{', '.join(map(str, each))}}};"
                for each, name in context.tables.items()
            ),
            *(
                f"void {name}(State* s);"
                for name in ("sample_inputs", "commit", *(f"part_{word}" for word in words))
            ),
        ]
        macros = {name: memories[name] for name in self._netlist.design.memories}
        return Program(
            "\n".join(header),
            tuple(functions),
            size,
            self._layout.image(),
            self._flag_bytes,
            self._ports,
            macros,
            self._netlist.combinational_paths(),
        )

    def _woken_by(self, step: Step, number: int) -> Readers:
        """The flags to set when the result of a step of partition `number` changes."""
        if isinstance(step, Node):
            return frozenset(self._plan.readers.get(step, {}).keys() - {number})
        next_cycle = 8 * self._flag_bytes
        if isinstance(step, Store):
            return frozenset(next_cycle + reader for reader in self._plan.readers.get(step.memory, ()))
        if isinstance(step, Load):
            loaded = ones(width_of(*step.operands)) << step.low
            readers = (
                next_cycle + each for each, bits in self._plan.readers[step.register].items() if bits & loaded
            )
            return frozenset(
                [*readers, *([self._commits[step.register]] if step.register in self._commits else [])]
            )
        return frozenset()

    def _partition(self, number: int) -> list[str]:
        classes: dict[Readers, str] = {}
        changes = {
            step: classes.setdefault(readers, f"changed{len(classes)}")
            for step in self._plan.partitions[number].steps
            if (readers := self._woken_by(step, number))
        }
        lines = Statements(
            self._context, self._plan.schedules[number], self._plan.stored, self._targets, changes
        ).lines()
        return lines + [line for readers, name in classes.items() for line in _wake(name, readers, number)]

    def _sample_inputs(self) -> Iterator[str]:
        """Compares the inputs with their copy, as they are written in place. Most lines hold still."""
        size = self._input_bytes
        lines: dict[int, list[str]] = defaultdict(list)
        for node in nodes_in(*self._netlist.inputs.values()):
            if readers := self._plan.readers.get(node):
                offset = self._layout.offset(node)
                step = min(node_bytes(node), WORD_BYTES)
                places = range(offset, offset + node_bytes(node), step)
                for line, some in groupby(places, lambda place: place - place % LINE_BYTES):
                    differs = " | ".join(
                        f"{variable(each, step)} ^ {variable(each + size, step)}" for each in some
                    )
                    lines[line] += when(differs, _set_flags(readers))
        for line, tests in lines.items():
            now, before = (f"AT(u64x8, s->b + {each})" for each in (line, line + size))
            yield from when(f"ANY({now} ^ {before})", [*tests, f"{before} = {now};"])

    def _commit(self) -> Iterator[str]:
        """The clock edge."""
        start, size = self._small
        for offset in range(start, start + size, LINE_BYTES):
            yield f"AT(u64x8, s->b + {offset}) = AT(u64x8, s->b + {offset + size});"
        words: dict[int, list[str]] = defaultdict(list)
        for register, flag in self._commits.items():
            offsets = (self._layout.offset(each) for each in (register, self._targets[register]))
            copy = "__builtin_memcpy(s->b + {}, s->b + {}, {});".format(*offsets, node_bytes(register))
            words[flag // FLAGS_A_WORD] += when(
                f"s->w[{flag // FLAGS_A_WORD}] & {1 << flag % FLAGS_A_WORD:#x}u", [copy]
            )
        for word, lines in words.items():
            yield from when(f"s->w[{word}]", lines)
        yield f"__builtin_memcpy(s->b, s->b + {self._flag_bytes}, {self._flag_bytes});"
        yield f"__builtin_memset(s->b + {self._flag_bytes}, 0, {self._flag_bytes});"

    def _places_of(self, register: Node) -> Iterator[int]:
        """Where each lane of a register is, and of its shadow."""
        for node in dict.fromkeys((register, self._targets[register])):
            for lane in range(register.lanes or 1):
                yield self._layout.offset(node) + lane * lane_bytes(register.width)

    def _reset(self) -> Iterator[str]:
        """A table of the words that a reset changes: each one's number, a mask, and the new bits."""
        words: dict[int, list[int]] = defaultdict(lambda: [0, 0])
        for register, constants in self._plan.updates.resets.items():
            for low, ((_, value, width),) in constants:
                for offset in self._places_of(register):
                    index, places = divmod(8 * offset + low, WORD)
                    for word in range(-(-(places + width) // WORD)):
                        for column, bits in enumerate((ones(width), value)):
                            words[index + word][column] |= bits << places >> WORD * word & ones(WORD)
        rows = (f"{{{index}, {mask:#x}ull, {value:#x}ull}}," for index, (mask, value) in words.items())
        yield from ("static const u64 resets[][3] = {", *rows, "{0, 0, 0}};")
        apply = "s->q[(*each)[0]] = s->q[(*each)[0]] & ~(*each)[1] | (*each)[2];"
        everything = f"__builtin_memset(s->b, 0xff, {self._flag_bytes});"
        yield _function(
            "reset", [f"for (const u64 (*each)[3] = resets; (*each)[1]; each++) {apply}", everything]
        )

    def _tick(self, words: list[int]) -> Iterator[str]:
        def calls(words: Iterable[int]) -> Iterator[str]:
            return (f"if (s->w[{word}]) part_{word}(s);" for word in words)

        yield '__attribute__((visibility("default"))) _Bool dojix_tick(State* s, u64 cycle) {'
        yield from ("sample_inputs(s);", *calls(words), "commit(s);")
        if RESET.name in self._ports:
            yield f"if ({variable(self._ports[RESET.name], 1)}) reset(s);"
        yield from calls(
            word for word in words if self._plan.partitions[word * FLAGS_A_WORD].phase is Phase.OUTPUTS
        )
        yield from ("return 1;", "}")

    def _fill_initial_values(self) -> None:
        self._layout.fill(0, ones(8 * self._flag_bytes), self._flag_bytes)
        for register in self._plan.updates.loads:
            for offset in self._places_of(register):
                self._layout.fill(offset, self._netlist.initial[register], value_bytes(register.width))

    def _place_memories(self) -> dict[str, tuple[int, int]]:
        """Each has two more rows, for the accesses that are past its end. The largest are last."""
        places = {}
        memories = self._netlist.memories
        for name in sorted(
            self._plan.updates.stores, key=lambda name: memories[name].rows * memories[name].width
        ):
            memory = memories[name]
            stride = value_bytes(memory.width)
            start = self._layout.take(max(WORD_BYTES, (memory.rows + 2) * stride))
            places[name] = start, stride
            for row, value in memory.initial.items():
                self._layout.fill(start + row * stride, value, stride)
        return places


def _function(name: str, lines: Iterable[str]) -> str:
    return "\n".join([f"void {name}(State s[static 1]) {{", *lines, "}"])


def _masks(readers: Iterable[int]) -> dict[int, int]:
    masks: dict[int, int] = defaultdict(int)
    for reader in sorted(readers):
        masks[reader // FLAGS_A_WORD] |= 1 << reader % FLAGS_A_WORD
    return masks


def _set_flags(readers: Iterable[int]) -> list[str]:
    return [f"s->w[{word}] |= {mask:#x}u;" for word, mask in _masks(readers).items()]


def _wake(changed: str, readers: Readers, number: int) -> list[str]:
    """The flags of the partition's own word are in a variable."""
    masks = _masks(readers)
    words = {word: "flags" if word == number // FLAGS_A_WORD else f"s->w[{word}]" for word in masks}
    if len(masks) > _MOST_WORDS_WITHOUT_A_BRANCH:
        return when(changed, (f"{words[word]} |= {mask:#x}u;" for word, mask in masks.items()))
    return [f"{words[word]} |= {changed} ? {mask:#x}u : 0;" for word, mask in masks.items()]
