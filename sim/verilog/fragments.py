"""Reshapes elaborated Amaranth so that its Verilog has few modules, split ports and telling names.

This leans on Amaranth's internals, which is one reason that its version is pinned. The names given
here have `__` in them where the wire is only an alias: `tidy` drops those that nothing reads.
"""

from dataclasses import replace
from typing import Any

from amaranth import Cat, ClockSignal, Fragment, Instance, ResetSignal, Shape, Signal
from amaranth.hdl._ir import PortDirection
from amaranth.hdl._mem import MemoryInstance
from amaranth.lib import wiring

from .ports import Member, Port, split

_PLACED = "placed"


def place(module: str, members: list[Member], *, clock: bool, reset: bool) -> Fragment:
    """An instance of the Verilog `module`, wired to the signals of a component's `members`."""
    fragment: Any = Fragment()
    pins: list[Any] = []
    if clock:
        pins.append(("i", "clk", ClockSignal()))
    if reset:
        pins.append(("i", "rst", ResetSignal()))
    for member in members:
        member.signal.name = f"{member.name}__"
        if member.parts[0][0].output and len(member.parts) == 1:
            pins.append(("o", member.parts[0][0].name, member.signal))
        elif member.parts[0][0].output:
            wires = [Signal(port.width, name=port.name) for port, _ in member.parts]
            fragment.add_statements("comb", member.signal.eq(Cat(wires)))
            pins += [("o", wire.name, wire) for wire in wires]
        else:
            pins += [("i", port.name, value) for port, value in member.parts]
    fragment.add_subfragment(Instance(module, *pins), _PLACED)
    return fragment


def flatten(fragment: Any) -> None:
    """Merges plain submodules into their parent, with their signals named after them."""
    children = fragment.subfragments
    fragment.subfragments = []
    for index, (child, name, location) in enumerate(children):
        if isinstance(child, Instance | MemoryInstance):
            fragment.subfragments.append((child, name, location))
            continue
        name = name or f"u{index}"
        flatten(child)
        origin = child.origins[0] if child.origins else None
        origin = getattr(origin, "shared_component", origin)
        signals = [member.signal for member in split(origin)] if hasattr(origin, "signature") else []
        for domain, statements in child.statements.items():
            fragment.add_statements(domain, statements)
            signals += statements._lhs_signals()
        for leaf, inner, at in child.subfragments:
            fragment.subfragments.append((leaf, name if inner == _PLACED else f"{name}_{inner}", at))
            if isinstance(leaf, Instance):
                signals += [pin for pin, direction in leaf.ports.values() if direction == "o"]  # pyright: ignore
        # Each signal is renamed once. They are keyed by identity, as Amaranth's values are not hashable.
        for signal in {id(signal): signal for signal in signals}.values():
            if isinstance(signal, Signal) and signal.name:
                signal.name = f"{name}_{signal.name}"


def instantiated(fragment: Any) -> dict[str, str]:
    """The module of each instance in a flattened fragment."""
    return {name: child.type for child, name, _ in fragment.subfragments if isinstance(child, Instance)}  # pyright: ignore


def bind_ports(fragment: Any, component: wiring.Component) -> dict[str, tuple[Signal, PortDirection]]:
    """Gives each field of the component's ports a signal of its own."""
    bound = {}
    for member in split(component):
        output = member.parts[0][0].output
        if len(member.parts) == 1:
            member.signal.name = member.parts[0][0].name
            wires = [member.signal]
        else:
            member.signal.name = f"{member.name}__"
            wires = [Signal(port.width, name=port.name) for port, _ in member.parts]
            fragment.add_statements(
                "comb", Cat(wires).eq(member.signal) if output else member.signal.eq(Cat(wires))
            )
        for wire in wires:
            if wire.name in bound:
                raise ValueError(f"{type(component).__name__} has two ports named {wire.name}")
            bound[wire.name] = (wire, PortDirection.Output if output else PortDirection.Input)
    return bound


def bind_probes(fragment: Any, component: wiring.Component) -> tuple[Port, ...]:
    """Names the fields of the interfaces in the component's optional `probes` dictionary."""
    probes = []
    for name, interface in getattr(component, "probes", {}).items():
        for member in split(interface, (name,)):
            for port, value in member.parts:
                fragment.add_statements("comb", Signal(port.width, name=port.name).eq(value))
                probes.append(replace(port, output=True))
    return tuple(probes)


def drop_initial_contents(fragment: Any) -> dict[str, tuple[int, int]]:
    """Removes the memories' initial values, and returns each one's (rows, width) by name.

    An SRAM macro powers up unknown, and megabytes of zeros are slow to write.
    """
    memories = {}
    for child, name, _ in fragment.subfragments:
        if isinstance(child, MemoryInstance):
            contents = child._data  # pyright: ignore
            memories[name] = (contents.depth, Shape.cast(contents.shape).width)
            contents._init._raw = []
    return memories
