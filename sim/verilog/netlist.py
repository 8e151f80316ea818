"""Has Amaranth write a flattened fragment as RTLIL, several times as fast as it does unaided.

Amaranth's netlist has an object for every bit, and most of its time goes on calls for each of them. The
subclasses here do the same steps a word at a time, and leave out the routing of nets between modules, as
there is only one. The text is the same, byte for byte. Whatever looks wrong goes to Amaranth's own code,
which words the error. This leans on Amaranth's internals, which is one reason that its version is pinned.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from importlib import import_module
from itertools import chain
from typing import Any

from amaranth import Signal

# The stubs have little of these.
_ir: Any = import_module("amaranth.hdl._ir")
_nir: Any = import_module("amaranth.hdl._nir")
_rtlil: Any = import_module("amaranth.back.rtlil")
_Net = _nir.Net
_Value = _nir.Value

_Nets = tuple[int, ...]
"""A value, lowest bit first. A net is 0, 1, a cell's number above that of its output bit, or negative if it
is a signal's bit whose driver is yet to be looked up."""
_BIT_WIDTH = 16
_ZERO = _Net(0)
_LONGEST_CHAIN = 1000
"""A signal that is wired through more than so many others is taken to be in a loop."""
_NO_PATH_FROM_DATA = (_nir.Top, _nir.Instance, _nir.FlipFlop, _nir.SyncReadPort)


class _SuspectError(Exception):
    """The design has a loop of wires, a bit with two drivers, or something else that is left to Amaranth."""


def _unchecked_value(cls: type, nets: Any = ()) -> _Nets:
    if type(nets) is cls:
        return nets
    return tuple.__new__(cls, (nets,) if type(nets) is _Net else nets)


_constant = lru_cache(maxsize=1024)(_Value.from_const)


@contextmanager
def _quick_values() -> Iterator[None]:
    """Spares each new value a check of the type of each of its bits, and makes each constant once.

    Amaranth names this class wherever it makes a value, so a subclass would not do.
    """
    own = dict(vars(_Value))
    _Value.__new__ = _unchecked_value
    _Value.from_const = _constant
    try:
        yield
    finally:
        _Value.__new__ = own["__new__"]
        _Value.from_const = own["from_const"]


def _consecutive(first: int, width: int) -> _Nets:
    return _Value(map(_Net, range(first, first + width)))


class _Netlist(_nir.Netlist):
    def __init__(self) -> None:
        super().__init__()
        self.outputs: dict[int, _Nets] = {}
        """By the number of the cell."""

    def add_value_cell(self, width: int, cell: Any) -> _Nets:
        if width > 1 << _BIT_WIDTH:
            raise _SuspectError
        number = self.add_cell(cell)
        self.outputs[number] = _consecutive(number << _BIT_WIDTH, width)
        return self.outputs[number]

    def alloc_late_value(self, signal: Signal) -> _Nets:
        width = len(signal)
        self.last_late_net -= width
        return _consecutive(self.last_late_net, width)

    def resolve_value(self, value: _Nets) -> _Nets:
        nets = value
        for steps in range(_LONGEST_CHAIN):
            if not nets or min(nets) >= 0:
                if steps > 1:  # Path compression.
                    self.connections.update(zip(value, nets, strict=True))
                return _Value(nets)
            nets = tuple(map(self.connections.get, nets, nets))
        raise _SuspectError

    def resolve_net(self, net: int) -> int:
        return self.resolve_value((net,))[0]

    def check_for_loops(self) -> None:
        """Looks among whole cells first, and among their bits only if a cell feeds itself."""
        drivers = {}
        for number, cell in enumerate(self.cells):
            if isinstance(cell, _NO_PATH_FROM_DATA):
                nets = [net for net, _ in cell.comb_edges_to(0)]
            else:
                nets = cell.input_nets()
            drivers[number] = {net >> _BIT_WIDTH for net in nets}
        try:
            TopologicalSorter(drivers).prepare()
        except CycleError:
            self.check_comb_cycles()

    def declare_ports(self) -> None:
        ports = self.modules[0].ports
        for name, (first, width) in self.top.ports_i.items():
            ports[name] = (_consecutive(first, width), _nir.ModuleNetFlow.Input)
        for name, value in self.top.ports_o.items():
            ports[name] = (value, _nir.ModuleNetFlow.Output)


class _NetlistEmitter(_ir.NetlistEmitter):
    def __init__(self, netlist: _Netlist, design: Any) -> None:
        super().__init__(netlist, design)
        self._values: dict[int, _Nets] = {}

    def emit_signal(self, signal: Signal) -> _Nets:
        if id(signal) not in self._values:
            self.netlist.signals[signal] = self._values[id(signal)] = self.netlist.alloc_late_value(signal)
        return self._values[id(signal)]

    def extend(self, value: _Nets, signed: bool, width: int) -> _Nets:
        if len(value) >= width:
            return _Value(value)
        return _Value(value + (value[-1] if signed else _ZERO,) * (width - len(value)))

    def connect(self, lhs: _Nets, rhs: _Nets, *, src_loc: object) -> None:
        connections = self.netlist.connections
        expected = len(connections) + len(lhs)
        connections.update(zip(lhs, rhs, strict=True))
        if len(connections) != expected:
            raise _SuspectError

    def emit_undriven(self) -> None:
        connections = self.netlist.connections
        for signal, value in self.netlist.signals.items():
            if not all(map(connections.__contains__, value)):
                for net, initial in zip(value, _constant(signal.init, len(value)), strict=True):
                    connections.setdefault(net, initial)


class _ModuleEmitter(_rtlil.ModuleEmitter):
    def emit_cell_wires(self) -> None:
        for number, outputs in self.netlist.outputs.items():
            cell = self.netlist.cells[number]
            if isinstance(cell, _nir.Instance):
                for port, (first, width) in cell.ports_o.items():
                    self.instance_wires[number, port] = self.emit_driven_wire(outputs[first : first + width])
            elif not isinstance(cell, _nir.Matches | _nir.PriorityMatch):  # Those become a `switch`.
                self.cell_wires[number] = self.emit_driven_wire(outputs)

    def sigspec(self, *parts: Any) -> str:
        chunks = list(self._chunks(tuple(chain.from_iterable(map(_Value, parts)))))
        return chunks[0] if len(chunks) == 1 else f"{{ {' '.join(reversed(chunks))} }}"

    def _chunks(self, nets: _Nets) -> Iterable[str]:
        """Each run of constants, or of neighbouring bits of one wire."""
        start = 0
        while start < len(nets):
            first = nets[start]
            end = start + 1
            if first <= 1:
                while end < len(nets) and nets[end] <= 1:
                    end += 1
                yield f"{end - start}'{''.join(map('01'.__getitem__, reversed(nets[start:end])))}"
            else:
                wire, low = self.nets[first]
                limit = min(len(nets), start + wire.width - low)
                offset = first - start
                while end < limit and nets[end] == offset + end:
                    end += 1
                high = low + end - start - 1
                yield f"{wire.name} [{low}]" if high == low else f"{wire.name} [{high}:{low}]"
            start = end


def _quickly(design: Any, name: str) -> str:
    netlist = _Netlist()
    emitter = _NetlistEmitter(netlist, design)
    emitter.emit_fragment(design.fragment, None)
    if netlist.io_ports:
        raise _SuspectError
    netlist.resolve_all_nets()
    netlist.check_for_loops()
    netlist.declare_ports()
    (module,) = netlist.modules
    text = _rtlil.Design(emit_src=False)
    builder = text.module(name)
    builder.attribute("top", 1)
    writer = _ModuleEmitter(builder, netlist, module, _nir.SignalDict(), empty_checker=None)
    writer.emit()
    # Amaranth's closures hold these in cycles, which would keep every bit until the garbage is collected.
    for holder in (emitter, netlist, writer):
        holder.__dict__.clear()
    return str(text)


def to_rtlil(fragment: Any, ports: Mapping[str, Any], name: str) -> str:
    """The RTLIL of a fragment whose only submodules are instances and memories. It is not thread-safe."""
    design = fragment.prepare(ports=ports, hierarchy=(name,))
    try:
        with _quick_values():
            return _quickly(design, name)
    except (_SuspectError, _nir.CombinationalCycle):
        pass
    return _rtlil.convert_fragment(design, name=name, emit_src=False)[0]
