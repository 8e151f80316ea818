"""Code generation for one partition: its steps, and the notice that they give of changes."""

from collections.abc import Collection, Iterator, Mapping

from .bits import TRUE, WORD, Node, cut, element_bits, whole, width_of
from .expressions import Context, Expressions, type_of
from .layout import WORD_BYTES
from .moves import BLOCK_WORDS, Moves, when
from .schedule import Block, Schedule
from .updates import Load, Output, Step, Store


class Statements:
    """`targets` has where each register's new value goes, and each output's.

    `changes` has a variable for each step whose result another partition reads. The step makes it nonzero if
    that result may have changed.
    """

    def __init__(
        self,
        context: Context,
        schedule: Schedule,
        stored: Collection[Node],
        targets: Mapping[Node | str, Node],
        changes: Mapping[Step, str],
    ) -> None:
        self._context = context
        self._schedule = schedule
        self._stored = stored
        self._targets = targets
        self._changes = changes
        self._expressions = Expressions(context, schedule.inlined)
        self._moves = Moves(self._expressions)

    def lines(self) -> list[str]:
        """A variable that a guard has skipped may still be read, although its value does not matter."""
        body = list(self._steps(self._schedule.steps))
        declared: dict[str, list[str]] = {"u64": list(dict.fromkeys(self._changes.values()))}
        for node, name in self._expressions.locals.items():
            declared.setdefault(type_of(node.width, node.lanes), []).append(name)
        return [*(f"{kind} {' = 0, '.join(names)} = 0;" for kind, names in declared.items() if names), *body]

    def _steps(self, steps: list[Step | Block]) -> Iterator[str]:
        value = self._expressions.value
        for step in steps:
            if isinstance(step, Block):
                bit, holds = step.condition
                yield from when(value((bit,)) if holds else f"!{value((bit,))}", self._steps(step.steps))
            elif isinstance(step, Node):
                yield from self._compute(step)
            elif isinstance(step, Output):
                yield from self._moves.assign(self._targets[step.port], 0, step.operands[0])
            else:
                assert isinstance(step, Load | Store)
                lines = self._load(step) if isinstance(step, Load) else self._store(step)
                yield from lines if step.enable == TRUE else when(value(step.enable), lines)

    def _compute(self, node: Node) -> Iterator[str]:
        """Only a narrow scalar is compared with its old value. Comparing the others gains nothing."""
        expressions = self._expressions
        change = self._changes.get(node)
        if node.width > WORD:
            yield from self._compute_wide(node)
        else:
            text = expressions.operation(node)
            name = expressions.locals[node] = f"t{len(expressions.locals)}"
            yield f"{name} = {text};"
            if change and not node.lanes:
                yield f"{change} |= {name} ^ {expressions.place(node)};"
                change = None
            if node in self._stored:
                yield f"{expressions.place(node)} = {name};"
        if change:
            yield f"{change} = 1;"

    def _compute_wide(self, node: Node) -> Iterator[str]:
        expressions = self._expressions
        match node.kind:
            case "join":
                yield from self._moves.assign(node, 0, node.operands[0])
            case "read" | "select":
                is_read = node.kind == "read"
                address = (
                    expressions.row(node.name, *node.operands)
                    if is_read
                    else f"s->b + {expressions.choice(node, 8)}"
                )
                source = Node("pointer", node.width)
                expressions.pointers[source] = "p"
                yield from (
                    "{",
                    f"const u8* p = {address};",
                    *self._moves.assign(node, 0, whole(source)),
                    "}",
                )
            case "window":
                yield from self._window(node)
            case "spread":
                bits = expressions.value(node.operands[0])
                yield f"AT(u8x64, {expressions.address(node)}) = SPREAD({bits});"
            case "pack":
                lanes = int(node.name)
                self._context.lane_counts.add(lanes)
                array = f"u{element_bits(width_of(*node.operands))}x{lanes}"
                value = expressions.value(node.operands[0], lanes)
                yield f"AT({array}, {expressions.address(node)}) = CONVERT({array}, {value});"
            case _:
                yield from self._moves.operate(node, 0, node, None)

    def _window(self, node: Node) -> Iterator[str]:
        source, start = self._expressions.window(node)
        yield from ("{", f"u64 start = {start};", f"const u8* p = {source} + start / 64 * 8;")
        done, total = 0, -(-node.width // WORD)
        while done < total:
            count = next((count for count in BLOCK_WORDS if done + count <= total), 1)
            kind = f"u64x{count}" if count > 1 else "u64"
            low, high = (f"AT({kind}, p + {WORD_BYTES * (done + each)})" for each in range(2))
            target = self._expressions.address(node, WORD_BYTES * done)
            yield f"AT({kind}, {target}) = FUNNEL({low}, {high}, start % 64);"
            done += count
        yield "}"

    def _load(self, load: Load) -> Iterator[str]:
        return self._moves.assign(
            self._targets[load.register], load.low, *load.operands, change=self._changes.get(load)
        )

    def _store(self, store: Store) -> Iterator[str]:
        row, value, *mask = store.operands
        target = Node("pointer", self._context.memories[store.memory].width)
        self._expressions.pointers[target] = "row"
        yield from ("{", f"u8* row = {self._expressions.row(store.memory, row, beyond=1)};")
        if mask:
            old = cut(whole(target), store.low, width_of(value))
            yield from self._moves.write(
                target, store.low, lambda a, b, m: f"({a} ^ (({a} ^ {b}) & {m}))", [old, value, *mask], None
            )
        else:
            yield from self._moves.assign(target, store.low, value)
        yield from ([f"{self._changes[store]} = 1;"] if store in self._changes else [])
        yield "}"
