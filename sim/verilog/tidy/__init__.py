"""Turns the text that Yosys writes for one module into something that a person can read.

`temporaries` folds away the wires that Yosys makes up, and `widths` keeps each expression's meaning as it
moves. `aliases` and `names` name what is left, and `layout` writes it. `equivalence`, beside this package,
proves that none of that changed the logic.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ..parse import UnsupportedError, parse
from ..ports import Port
from ..syntax import Assignment, Instance, Reference, Source, Statement, references, rewritten, targets
from . import aliases, temporaries
from .layout import layout
from .names import plain_names


def _retargeted(register: str, statement: Assignment) -> Assignment:
    assert isinstance(statement.target, Reference)
    return statement._replace(target=statement.target._replace(name=register))


def _join_registers(source: Source) -> None:
    """Makes one block of the two that Yosys writes for a register: its next value, and its load."""
    uses = Counter(reference.name for value in source.reads() for reference in references(value))
    processes = {}
    for block in source.combinational:
        names = {target.name for target in targets(block)}
        if len(names) == 1 and temporaries.is_temporary(name := names.pop()) and uses[name] == 1:
            processes[source.whole(name)] = block
    joined = set()
    for index, block in enumerate(source.clocked):
        match block:
            case [Assignment(Reference(name) as register, value)] if (
                value in processes and register == source.whole(name)
            ):
                process = processes[value]
                joined.add(id(process))
                # A clocked block holds its value by default, so the assignment that says so can go.
                if len(process) > 1 and process[0] == Assignment(value, register):
                    process = process[1:]
                source.clocked[index] = rewritten(process, partial(_retargeted, name), lambda test: test)
    source.combinational = [block for block in source.combinational if id(block) not in joined]


def _join_write_ports(source: Source) -> None:
    """Writes each array from one block, in which a later port has priority."""
    blocks: dict[str | int, list[Statement]] = {}
    for index, block in enumerate(source.clocked):
        memory = next((target.name for target in targets(block) if target.row is not None), index)
        blocks.setdefault(memory, []).extend(block)
    source.clocked = list(blocks.values())


def _in_dataflow_order(assigns: Sequence[Assignment]) -> list[Assignment]:
    """Each `assign` after those that it reads, by a depth-first search. A vector's parts stay together."""
    drivers: dict[str, list[Assignment]] = {}
    for assignment in assigns:
        drivers.setdefault(next(targets([assignment])).name, []).append(assignment)
    ordered: list[Assignment] = []
    stack: list[tuple[list[Assignment], Iterator[str]]] = [([], iter(list(drivers)))]
    while stack:
        finished, inputs = stack[-1]
        if (name := next(inputs, None)) is None:
            ordered += finished
            stack.pop()
        elif group := drivers.pop(name, None):
            stack.append((group, (read.name for _, value in group for read in references(value))))
    return ordered


def _signals(source: Source) -> list[str]:
    """Those that the module still drives or reads, in the order of their `assign`s."""
    driven = [
        each for block in (source.assigns, *source.combinational, *source.clocked) for each in targets(block)
    ]
    pins = [pin for instance in source.instances.values() for pin in instance.pins.values()]
    read = [reference for value in (*pins, *source.reads()) for reference in references(value)]
    return [reference.name for reference in (*driven, *read) if reference.width]


def tidy(name: str, text: str, ports: Mapping[str, Sequence[Port]]) -> tuple[str, dict[str, str]]:
    """The module's new text, and the new name of each signal. `ports` has those of every module."""
    try:
        source = parse(text)
    except UnsupportedError as error:
        raise UnsupportedError(
            f"{name} has something that Dojix does not emit, such as a signed division, a Print, an Assert "
            f"or a second clock: {error}"
        ) from None
    own = dict.fromkeys(port.name for port in ports[name])
    if keywords := own.keys() - source.widths.keys():
        raise ValueError(f"{name} has a port that Verilog cannot name: {', '.join(sorted(keywords))}")
    for instance, (module, pins, _) in source.instances.items():
        in_order = {port.name: pins[port.name] for port in ports[module]}
        outputs = frozenset(port.name for port in ports[module] if port.output)
        source.instances[instance] = Instance(module, in_order, outputs)
    _join_registers(source)
    _join_write_ports(source)
    definitions = temporaries.take_definitions(source)
    spares = aliases.take_spares(source, definitions, own.keys())
    definitions = temporaries.narrow(source, definitions)
    adopted = aliases.adopt(source)
    aliases.name_slices(source, definitions, spares, own.keys())
    temporaries.fold(source, definitions, adopted.keys())
    source.assigns = _in_dataflow_order(source.assigns)
    signals = dict.fromkeys([*own, *_signals(source), *adopted.values()])
    names = plain_names(source, signals, aliases.spare_names(source, spares) | adopted, own.keys())
    return layout(name, source, names, ports[name]), names
