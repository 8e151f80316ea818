"""What the waves of `sram` open on: its first two ports."""

from ....hw.common.sram.port import Phase
from ....hw.common.sram.protocol import Op
from ....hw.config import SramConfig
from ...kit.view import Row, Section, handshake, hexadecimal, lane, name_in, row, signals

PORTS_SHOWN = 2


def _port(number: int) -> list[Row]:
    request, response = f"port_{number}_request", f"port_{number}_response"
    return [
        *handshake(request),
        row(f"{number}: op", f"{request}_op"),
        row(f"{number}: address", f"{request}_address", text=hexadecimal),
        row(
            f"{number}: word 0 in",
            f"{request}_op",
            lane(f"{request}_data", 0, 32),
            text=lambda op, word: None if op == Op.READ.value else word,
        ),
        *signals(f"{response}_valid"),
        row(f"{number}: word 0 out", lane(f"{response}_data", 0, 32)),
        row(f"{number}: fault", f"{response}_fault"),
    ]


def _crossbar(number: int) -> list[Row]:
    link = f"port_{number}.link"
    return [
        row(f"{number}: request", f"{link}_request"),
        row(f"{number}: grant", f"{link}_grant"),
        row(
            f"{number}: lock",
            f"{link}_lock",
            text=lambda lock: "held" if lock else None,
            when=f"{link}_request",
        ),
        row(f"{number}: phase", f"port_{number}.phase", text=name_in(Phase), when=f"{link}_request"),
    ]


def view(config: SramConfig) -> list[Section]:
    shown = range(min(len(config.ports), PORTS_SHOWN))
    return [
        *((f"Port {number}", _port(number)) for number in shown),
        ("Crossbar", [each for number in shown for each in _crossbar(number)]),
    ]
