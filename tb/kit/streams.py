"""The agents on one stream. A rig calls `drive` before each clock edge and `sample` at it."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any

from ...sim.verilog.ports import Port

Beat = dict[str, int]
"""One transfer's payload, by field."""


def known(wire: Any) -> int:
    """Its value, which may have no X or Z."""
    try:
        # `wire.value` would wrap this text in a `LogicArray`, which costs a fifth of a simulation's time.
        return int(wire._handle.get_signal_val_binstr(), 2)
    except ValueError:
        raise AssertionError(f"{wire._name} is {wire.value}") from None


class Stream:
    """The wires of one stream. `ready` is None if the receiver always accepts."""

    def __init__(self, dut: Any, name: str, ports: Sequence[Port]) -> None:
        handshake = {port.field: port for port in ports if not port.payload}
        self.name = name
        self.outgoing = handshake["valid"].output
        self.valid = dut[handshake["valid"].name]
        self.ready = dut[handshake["ready"].name] if "ready" in handshake else None
        self.ports = {port.field: port for port in ports if port.payload}
        self.wires = {field: dut[port.name] for field, port in self.ports.items()}

    def check_fields(self, beat: Mapping[str, Any]) -> Beat:
        """The beat as plain integers, with enums by value. A field that the stream lacks is a mistake."""
        if strays := beat.keys() - self.ports.keys():
            raise KeyError(f"{self.name} has no field {', '.join(strays)}; it has {', '.join(self.ports)}")
        return {field: int(getattr(value, "value", value)) for field, value in beat.items()}

    def describe(self, beat: Mapping[str, int]) -> str:
        return " ".join(f"{k}={self.ports[k].labels.get(v) or hex(v)}" for k, v in beat.items())


class Monitor:
    """Records a stream's transfers, and holds it to the rule: once offered, a beat stays until taken."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.beats: list[Beat] = []
        self.cycles: list[int] = []
        """The cycle of each of `beats`."""
        self.transferred = False
        """Whether a beat moved in the last cycle."""
        self._waiting: Beat | None = None
        self._listeners: list[Callable[[Beat], object]] = []

    def on_beat(self, listener: Callable[[Beat], object]) -> None:
        self._listeners.append(listener)

    def sample(self, cycle: int) -> None:
        stream, waiting = self.stream, self._waiting
        self.transferred = False
        if not known(stream.valid):
            assert waiting is None, f"{stream.name} dropped valid before ready: {stream.describe(waiting)}"
            return
        beat = {field: known(wire) for field, wire in stream.wires.items()}
        assert waiting is None or beat == waiting, (
            f"{stream.name} changed its payload before ready:\n"
            f"  from {stream.describe(waiting)}\n  to   {stream.describe(beat)}"
        )
        self.transferred = stream.ready is None or bool(known(stream.ready))
        self._waiting = None if self.transferred else beat
        if self.transferred:
            self.beats.append(beat)
            self.cycles.append(cycle)
            for listener in self._listeners:
                listener(beat)

    def reset(self) -> None:
        self._waiting, self.transferred = None, False


def channel_monitor(dut: Any, stem: str, fields: Sequence[str]) -> Monitor:
    """A monitor of some of an AXI channel's `fields`. Its ports start with `stem`, such as `axi_aw`."""
    ports = [
        Port(stem + field, stem, field, len(dut[stem + field]), True, field in fields, {})
        for field in ("valid", "ready", *fields)
    ]
    return Monitor(Stream(dut, stem, ports))


class Source:
    """Offers queued beats, resting in a fraction `idle` of the cycles. At rest the payload is noise."""

    def __init__(self, monitor: Monitor, random: Random, idle: float) -> None:
        self.idle = idle
        self._monitor, self._stream, self._random = monitor, monitor.stream, random
        self._queue: deque[Beat] = deque()
        self._offering = False
        self._driven: Beat = {}

    @property
    def pending(self) -> int:
        """Beats that the block has not yet taken."""
        return len(self._queue) + (self._offering and not self._monitor.transferred)

    def send(self, beat: Mapping[str, Any]) -> None:
        """Queues a beat. Fields left out are zero."""
        self._queue.append(self._stream.check_fields(beat))

    def drive(self) -> None:
        if self._offering and not self._monitor.transferred:
            return
        offer = bool(self._queue) and self._random.random() >= self.idle
        if offer:
            self._put(self._queue.popleft())
        elif self._offering:
            self._put(
                {field: self._random.getrandbits(port.width) for field, port in self._stream.ports.items()}
            )
        if offer != self._offering:
            self._stream.valid.value = self._offering = offer

    def _put(self, beat: Beat) -> None:
        for field, wire in self._stream.wires.items():
            value = beat.get(field, 0)
            if value != self._driven.get(field):
                wire.value = self._driven[field] = value

    def reset(self) -> None:
        self._queue.clear()
        self._stream.valid.value = self._offering = False


class Sink:
    """Accepts beats, refusing in a fraction `stall` of the cycles."""

    def __init__(self, stream: Stream, random: Random, stall: float) -> None:
        self.stall = stall
        self._wire, self._random = stream.ready, random
        self._ready: bool | None = None

    def drive(self) -> None:
        ready = self._random.random() >= self.stall
        if ready != self._ready and self._wire is not None:
            self._wire.value = self._ready = ready


class Scoreboard:
    """Holds a stream to the expected beats, in order. With `key`, order counts among equal keys alone."""

    def __init__(
        self,
        monitor: Monitor,
        decode: Callable[[Beat], object] | None = None,
        key: Callable[[Beat], object] | None = None,
    ) -> None:
        self.stream = monitor.stream
        self.checked = 0
        self.pending = 0
        """Beats still expected."""
        self._decode, self._key = decode, key or (lambda beat: None)
        self._expected: dict[object, deque[tuple[Beat, object]]] = {}
        monitor.on_beat(self._check)

    def expect(self, beat: Mapping[str, Any], inputs: object = None) -> None:
        """Fields left out are not checked. `inputs` is whatever explains the beat if it fails."""
        expected = self.stream.check_fields(beat)
        self._expected.setdefault(self._key(expected), deque()).append((expected, inputs))
        self.pending += 1

    def _check(self, beat: Beat) -> None:
        queue = self._expected.get(self._key(beat))
        assert queue, f"{self.stream.name} gave a beat that was not expected: {self.stream.describe(beat)}"
        expected, inputs = queue.popleft()
        if wrong := [field for field, value in expected.items() if beat[field] != value]:
            lines = [f"{self.stream.name} beat {self.checked} differs from the model in {', '.join(wrong)}"]
            lines += [f"  inputs:   {inputs}"] * (inputs is not None)
            for title, fields in (("expected:", beat | expected), ("got:     ", beat)):
                lines.append(f"  {title} {self.stream.describe(fields)}")
                lines += [f"          = {self._decode(fields)}"] if self._decode else []
            raise AssertionError("\n".join(lines))
        self.checked += 1
        self.pending -= 1

    def reset(self) -> None:
        self._expected.clear()
        self.pending = 0
