"""Decides when a node sends the host's bridge a message-signalled interrupt."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .dma.packets import NOTICE
from .scalar.ports import State


class Notifier(wiring.Component):
    """Offers a notice when a run ends well, and one at its first fault.

    A run lasts from when a thread starts until none is running or asleep and the node is quiet. Events that
    come while a notice waits are merged into it. With `enable` at 0 nothing is watched, and no state changes.
    """

    enable: data.View
    """A `NOTICE` of the events to report."""
    states: data.View
    """Each thread's `State`."""
    network_faults: Signal
    """Whether the network interface holds a fault, and whether the router does."""
    quiet: Signal
    """Both cores are idle, and all that the node queued has left."""
    o: stream.Interface
    """Of `NOTICE`."""
    idle: Signal
    """No state changes until an input does."""

    def __init__(self, *, threads: int) -> None:
        super().__init__(
            {
                "enable": In(NOTICE),
                "states": In(data.ArrayLayout(State, threads)),
                "network_faults": In(2),
                "quiet": In(1),
                "o": Out(stream.Signature(NOTICE)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        watching = self.enable.as_value().any()
        alive = Cat((state == State.RUNNING) | (state == State.SLEEPING) for state in self.states).any()
        faults = Cat(*(state == State.FAULTED for state in self.states), self.network_faults)

        # Faults are sticky, so only a rising edge counts: one from before `enable` or the run is not news.
        sound = Signal(len(faults))
        was_sound = Signal(len(faults))
        running = Signal()
        was_running = Signal()
        new_fault = Signal()
        has_faulted = Signal()
        m.d.comb += [
            sound.eq(Mux(watching, ~faults, 0)),
            running.eq(watching & (alive | (was_running & ~self.quiet))),
            new_fault.eq((faults & was_sound).any()),
        ]
        m.d.sync += [was_sound.eq(sound), was_running.eq(running)]
        faulted_earlier = has_faulted & (was_running | ~running)  # A new run starts clean.
        m.d.sync += has_faulted.eq(new_fault | faulted_earlier)

        event = Signal(NOTICE)
        waiting = self.o.payload.as_value()
        m.d.comb += [
            event.exit.eq(self.enable.exit & was_running & ~running & ~has_faulted & ~new_fault),
            event.fault.eq(self.enable.fault & new_fault & ~faulted_earlier),
            self.o.valid.eq(waiting.any()),
            self.idle.eq(~self.o.valid & (sound == was_sound) & (running == was_running)),
        ]
        m.d.sync += waiting.eq(Mux(self.o.ready, 0, waiting) | event.as_value())
        return m
