"""A traffic generator for the tori: a node whose NoC clients replay commands from memories."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.shared import shared
from ..common.sram.bank import Bank
from ..config import TensixNocConfig
from ..tensix.faults import FAULT_PORTS, connect_fault_ports
from ..tensix.noc.top import TensixNoc
from ..tensix.noc_ports import CLIENT, COMMAND, WAIT, NocClientInterface
from ..tensix.torus.router import LINK_PORTS, PLACE_PORTS, TorusNode

SCRIPT_ROWS = 1 << 12
CYCLE_BITS = 32
COUNT = range(SCRIPT_ROWS + 1)
"""The shape of a number of rows."""

LOG_ROW = data.StructLayout({"cycle": CYCLE_BITS, "value": 32, "cause": 8})
"""A response, and the cycle in which it came.

Every field is whole bytes, so that a host can view the log as an array of records.
"""


class Player(wiring.Component):
    """Offers the rows of the memory `script`, a command a cycle, and writes each response to `log`.

    The host loads and reads both memories directly. The player never stalls a response.
    """

    now: Signal
    """The cycle count, for the log."""
    length: Signal
    """How many rows to play. It may be raised at any time, and a new row is offered from the next cycle."""
    answered: Signal
    """How many responses are in the log."""
    client: NocClientInterface
    """To the NoC."""
    idle: Signal
    """No command or response moves in this cycle."""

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
        script = Bank(rows=SCRIPT_ROWS, width=COMMAND.size, mask_bits=1, purpose="script_ram")
        log = Bank(rows=SCRIPT_ROWS, width=LOG_ROW.size, mask_bits=1, purpose="log_ram")
        m.submodules.script = shared(script)
        m.submodules.log = shared(log)
        command = self.client.command
        response = self.client.response
        entry = LOG_ROW(log.write_data)
        row = Signal(COUNT)
        next_row = Signal(COUNT)
        m.d.comb += [
            next_row.eq(row + (command.valid & command.ready)),
            # A read takes a cycle, so the script is read at the row that will be offered next.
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
    """A `TensixNoc` with a `Player` at each client. Its `now` is wide enough for the players' logs."""

    length: list[Signal]
    """For each client, how many commands to play."""
    answered: list[Signal]
    """For each client, how many responses are in its log."""
    wait: list[data.View]
    """A `WAIT` for each client: why it is stalled."""
    idle: Signal
    """The NoC block and every player are idle."""

    # See `FaultPorts`.
    tolerate: Signal
    fault: data.View
    warning: data.View
    warnings: Signal
    fault_clear: Signal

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
        super().__init__(members, ring=config.ring)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        noc = TensixNoc(self._config)
        m.submodules.noc = shared(noc)
        m.d.comb += [getattr(noc, pin).eq(getattr(self, pin)) for pin in PLACE_PORTS]
        connect_fault_ports(m, outer=self, inner=noc)
        for link in LINK_PORTS:
            wiring.connect(m, wiring.flipped(getattr(self, link)), getattr(noc, link))

        players = [Player() for _ in range(self._config.clients)]
        for number, player in enumerate(players):
            m.submodules[f"player_{number}"] = shared(player)
            wiring.connect(m, player.client, noc.client(number))
            m.d.comb += [
                player.now.eq(self.now),
                player.length.eq(self.length[number]),
                self.answered[number].eq(player.answered),
                self.wait[number].eq(player.client.wait),
            ]
        m.d.comb += self.idle.eq(Cat(part.idle for part in (noc, *players)).all())
        return m
