"""A worker for exercising the tori: its NoC's clients play commands from memories."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.shared import shared
from ..common.sram.bank import Bank
from ..config import TensixNocConfig
from ..tensix.faults import FAULT_PORTS
from ..tensix.noc.top import TensixNoc
from ..tensix.noc_ports import CLIENT, COMMAND, WAIT
from ..tensix.torus.router import PLACE_PORTS, TorusNode
from ..tensix.torus.topology import TRAVEL, link_names

SCRIPT_ROWS = 1 << 12
CYCLE_BITS = 32
COUNT = range(SCRIPT_ROWS + 1)

LOG_ROW = data.StructLayout({"cycle": CYCLE_BITS, "value": 32, "cause": 8})
"""Every field is whole bytes, so that a host can view the log as an array of records."""


class Player(wiring.Component):
    """Offers the first `length` rows of `script`, a command a cycle, and writes each response to `log`.

    `length` may be raised at any time, and a new row is offered from the next cycle.
    """

    now: Signal
    length: Signal
    answered: Signal
    client: Any
    idle: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "now": In(CYCLE_BITS),
                "length": In(COUNT),
                "answered": Out(COUNT),
                "client": Out(CLIENT),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        script = Bank(rows=SCRIPT_ROWS, width=COMMAND.size, mask_bits=1)
        log = Bank(rows=SCRIPT_ROWS, width=LOG_ROW.size, mask_bits=1)
        m.submodules.script, m.submodules.log = shared(script), shared(log)
        command, response, entry = self.client.command, self.client.response, LOG_ROW(log.write_data)
        row = Signal(COUNT)
        next_row = Signal(COUNT)
        m.d.comb += [
            next_row.eq(row + (command.valid & command.ready)),
            script.enable.eq(next_row < self.length),
            script.row.eq(next_row),
            command.payload.eq(script.read_data),
            response.ready.eq(1),
            log.enable.eq(response.valid),
            log.write.eq(1),
            log.mask.eq(1),
            log.row.eq(self.answered),
            entry.cycle.eq(self.now),
            entry.value.eq(response.payload.value),
            entry.cause.eq(Value.cast(response.payload.cause)),
            self.idle.eq(~(command.valid & command.ready) & ~response.valid),
        ]
        m.d.sync += [
            row.eq(next_row),
            command.valid.eq(script.enable),
            self.answered.eq(self.answered + response.valid),
        ]
        return m


class ScriptedNode(TorusNode):
    """A `TensixNoc` with a `Player` at each client, whose `length`, `answered` and `wait` it shows."""

    length: Any
    answered: Any
    wait: Any
    idle: Signal

    def __init__(self, config: TensixNocConfig) -> None:
        self._config = config
        members = {
            "now": In(CYCLE_BITS),
            "length": In(COUNT).array(config.clients),
            "answered": Out(COUNT).array(config.clients),
            "wait": Out(WAIT).array(config.clients),
            **FAULT_PORTS,
            "idle": Out(1),
        }
        super().__init__(members, hop_cycles=config.hop_cycles)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        noc = TensixNoc(self._config)
        m.submodules.noc = shared(noc)
        for name, member in (PLACE_PORTS | FAULT_PORTS).items():
            ours, theirs = getattr(self, name), getattr(noc, name)
            m.d.comb += theirs.eq(ours) if member.flow == In else ours.eq(theirs)
        for link in (name for n, ways in enumerate(TRAVEL) for way in ways for name in link_names(n, way)):
            wiring.connect(m, wiring.flipped(getattr(self, link)), getattr(noc, link))
        players = [Player() for _ in range(self._config.clients)]
        for number, player in enumerate(players):
            m.submodules[f"player_{number}"] = shared(player)
            wiring.connect(m, player.client, getattr(noc, f"client_{number}"))
            m.d.comb += [
                player.now.eq(self.now),
                player.length.eq(self.length[number]),
                self.answered[number].eq(player.answered),
                self.wait[number].eq(player.client.wait),
            ]
        m.d.comb += self.idle.eq(Cat(part.idle for part in (noc, *players)).all())
        return m
