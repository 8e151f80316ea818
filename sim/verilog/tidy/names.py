"""Gives every signal a plain identifier. A temporary is named for what it feeds, and for its part in that."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import takewhile
from typing import NamedTuple

from ..syntax import (
    Assignment,
    Expression,
    If,
    Operation,
    Reference,
    Source,
    Statement,
    targets,
    walk,
)
from .keywords import KEYWORDS
from .temporaries import is_temporary

_BINARY = {
    **{"+": "sum", "-": "difference", "*": "product", "/": "quotient", "%": "remainder"},
    **{"&": "masked", "|": "merged", "^": "xor", "<<": "shifted", ">>": "shifted", ">>>": "shifted"},
    **{"==": "equal", "!=": "unequal", "<": "less", "<=": "at_most", ">": "greater", ">=": "at_least"},
}
_UNARY = {"~": "inverted", "-": "negated", "&": "all", "|": "any", "^": "parity"}


class _Use(NamedTuple):
    sink: str
    """The signal or pin that it goes towards."""
    role: str
    """Such as `enable`. Empty for an operand."""


def _words(name: str) -> str:
    """`queue_o_valid` for `\\queue__o.valid$3`. Amaranth adds such a number to a name that is taken."""
    return re.sub(r"[\W_]+", "_", re.sub(r"\$\d+", "", name)).strip("_")


def _uses_in(value: Expression, use: _Use) -> Iterator[tuple[str, _Use]]:
    if isinstance(value, Reference):
        yield value.name, use
        if value.row is not None:
            yield from _uses_in(value.row, _Use(value.name, "read_address"))
    elif isinstance(value, Operation):
        for index, operand in enumerate(value.operands):
            role = {("?", 0): "select", ("<<", 1): "shift", (">>", 1): "shift"}.get((value.operator, index))
            yield from _uses_in(operand, _Use(use.sink, role or ""))


def _uses_in_block(block: Sequence[Statement], *, clocked: bool) -> Iterator[tuple[str, _Use]]:
    for statement in walk(block):
        sink = next(targets([statement]), None) or next(targets(block))
        if isinstance(statement, Assignment):
            is_next = clocked and statement.value.width == sink.width
            role = "write_data" if sink.row is not None else "next" if is_next else ""
            yield from _uses_in(statement.value, _Use(sink.name, role))
            if sink.row is not None:
                yield from _uses_in(sink.row, _Use(sink.name, "write_address"))
        elif isinstance(statement, If):
            yield from _uses_in(statement.condition, _Use(sink.name, "enable" if clocked else "condition"))
        else:
            yield from _uses_in(statement.selector, _Use(sink.name, "select"))


def _kind(value: Expression, width: int) -> str:
    """A word for what `width` bits of the value are."""
    match value:
        case Operation("?"):
            return "mux"
        case Operation("&" | "|", (_, _), 1):
            return "term"
        case Operation(">>") if width < value.width:
            return "bit" if width == 1 else "slice"
        case Operation(operator, operands):
            return (_UNARY if len(operands) == 1 else _BINARY).get(operator, "bits")
    return "bits"


class _Describer:
    """Works out what the temporaries that are not `known` should be called."""

    def __init__(self, source: Source, known: Mapping[str, str]) -> None:
        self._uses: dict[str, list[_Use]] = defaultdict(list)
        self._kinds: dict[str, str] = {}
        self._known = dict(known)
        self.memory_reads: dict[str, str] = {}
        """A name for each read port's data that Amaranth, which saw only a variable, calls `port__data`."""
        uses = [use for each in source.assigns for use in _uses_in_block([each], clocked=False)]
        for blocks, kind in ((source.combinational, "choice"), (source.clocked, "registered")):
            for block in blocks:
                uses += _uses_in_block(block, clocked=blocks is source.clocked)
                self._kinds |= {target.name: kind for target in targets(block)}
        for target, value in source.assigns:
            assert isinstance(target, Reference)
            self._kinds[target.name] = _kind(value, target.width)
            if isinstance(value, Reference) and value.row is not None:
                read_data = _words(f"{value.name}_read_data")
                if _words(name := self._known.setdefault(target.name, read_data)) == "port_data":
                    self.memory_reads[name] = read_data
        for instance, (_, pins, outputs) in source.instances.items():
            for port, pin in pins.items():
                if port not in outputs:
                    uses += _uses_in(pin, _Use(f"{instance}_{port}", ""))
                elif isinstance(pin, Reference):
                    self._known.setdefault(pin.name, f"{instance}_{port}")
        for name, use in uses:
            self._uses[name].append(use)

    def _stem(self, name: str) -> str:
        """The name of the first thing that a temporary feeds, through any other temporaries."""
        seen = set()
        while is_temporary(name) and name not in self._known:
            if name in seen or not self._uses[name]:
                return "unread"
            seen.add(name)
            name = self._uses[name][0].sink
        return _words(self._known[name] if is_temporary(name) else name)

    def describe(self, name: str) -> str:
        uses = self._uses[name]
        if name in self._known or not uses:
            return self._stem(name)
        stem = self._stem(name)
        if all(use.role == "enable" for use in uses):
            # The enable of several registers is named for the words that theirs start with.
            columns = zip(*(self._stem(use.sink).split("_") for use in uses), strict=False)
            stem = (
                "_".join(word for word, *_ in takewhile(lambda words: len(set(words)) == 1, columns)) or stem
            )
        return f"{stem}_{uses[0].role or self._kinds.get(name, 'bits')}"


def plain_names(
    source: Source, signals: Iterable[str], known: Mapping[str, str], ports: Set[str]
) -> dict[str, str]:
    """A distinct identifier for each of `signals`, and each instance. Ports and plain names are kept.

    `known` has a better name for some temporaries. If that is one of `signals`, the two are one wire.
    """
    originals = [*signals, *source.instances]
    names = {name: name for name in originals if name == _words(name) and not name[0].isdigit()}
    names.pop("wait", None)  # Yosys escapes every other keyword.
    names |= {port: port for port in ports}
    taken = {*names, *KEYWORDS}
    numbers: dict[str, int] = defaultdict(int)

    def claim(name: str, base: str) -> None:
        base = f"n{base}" if base[0].isdigit() else f"{base}_" if base in KEYWORDS else base
        plain = base
        while plain in taken:
            numbers[base] += 1
            plain = f"{base.rstrip('_')}_{numbers[base] + 1}"
        taken.add(plain)
        names[name] = plain

    describer = _Describer(source, known)
    for name in originals:
        if name not in names and not is_temporary(name):
            claim(name, describer.memory_reads.get(name) or _words(name))
    for name in filter(is_temporary, originals):
        if known.get(name) in names:
            names[name] = names[known[name]]
        else:
            claim(name, describer.describe(name))
    return names
