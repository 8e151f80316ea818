"""A banked scratchpad with several ports: the D1's SRAM and Tensix's L1."""

from amaranth import Cat, Module, Signal
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from ...config import SramConfig
from ..shared import shared
from .crossbar import Crossbar
from .port import Port
from .protocol import ADDRESS_BITS, Fault, SramInterface, port_signature

PORT_NUMBER_BITS = 4


class Sram(wiring.Component):
    """Single-ported banks behind a crossbar, with an interface `port_<n>` for each of `config.ports`.

    A request commits in the cycle in which it is accepted, so all accesses on all ports take effect in
    the order of their handshakes. Its response is offered `config.latency` cycles later, in order. A
    request's `ready` depends combinationally on every port's request, but never on a response's `ready`.
    """

    fault_cause: enum.EnumView
    """The first `Fault` on any port, or `NONE`. It is sticky until `fault_clear`."""
    fault_port: Signal
    """The number of the port that had that fault."""
    fault_address: Signal
    """The address of the request that had it."""
    fault_clear: Signal
    """Forgets the recorded fault, but not one that arrives in the same cycle."""
    idle: Signal
    """No state will change until a request or `fault_clear` arrives."""

    def __init__(self, config: SramConfig) -> None:
        self._config = config
        super().__init__(
            {
                **{f"port_{number}": In(port_signature(width)) for number, width in enumerate(config.ports)},
                "fault_cause": Out(Fault),
                "fault_port": Out(PORT_NUMBER_BITS),
                "fault_address": Out(ADDRESS_BITS),
                "fault_clear": In(1),
                "idle": Out(1),
            }
        )

    def port(self, number: int) -> SramInterface:
        """The interface `port_<number>`, with its `request` and `response` streams."""
        if number not in range(len(self._config.ports)):
            raise ValueError(f"port must be 0 to {len(self._config.ports) - 1}, not {number}")
        return getattr(self, f"port_{number}")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.crossbar = crossbar = Crossbar(self._config)
        ports = [Port(self._config, port) for port in self._config.each_port]
        for number, port in enumerate(ports):
            m.submodules[f"port_{number}"] = shared(port)
            wiring.connect(m, wiring.flipped(self.port(number).request), port.i)
            wiring.connect(m, port.o, wiring.flipped(self.port(number).response))
            wiring.connect(m, port.link, crossbar.links[number])
            m.d.comb += port.paused.eq(crossbar.clearing)
        busy = Cat(port.i.valid | port.owes_response for port in ports).any()
        m.d.comb += self.idle.eq(~crossbar.clearing & ~busy)
        self._record_fault(m, ports)
        return m

    def _record_fault(self, m: Module, ports: list[Port]) -> None:
        """Captures a port's fault, unless an earlier one is still recorded."""
        with m.If(self.fault_clear):
            m.d.sync += [self.fault_cause.eq(Fault.NONE), self.fault_port.eq(0), self.fault_address.eq(0)]
        with m.If(self.fault_clear | (self.fault_cause == Fault.NONE)):
            # The last assignment wins, so the lowest port wins a tie.
            for number, port in reversed(list(enumerate(ports))):
                with m.If(port.fault != Fault.NONE):
                    m.d.sync += [
                        self.fault_cause.eq(port.fault),
                        self.fault_port.eq(number),
                        self.fault_address.eq(port.fault_address),
                    ]
