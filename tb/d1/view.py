"""The rows that the views of the D1's blocks share."""

from ...hw.d1.dma.packets import HEADER, Packet
from ...hw.d1.vector.ports import ACTIVE
from ..kit.view import Row, Text, fp32, lane, lanes, member, name_in, row, signals

_WITH_DATA = (Packet.WRITE.value, Packet.DATA.value, Packet.ACKNOWLEDGE.value)


def packets(link: str, label: str, *, word: Text = str) -> list[Row]:
    """The kind of each flit on a link, and the first 32 bits of its data if it has any."""
    kind = member(f"{link}_flit_header", HEADER, "kind")
    return [
        row(f"{label} valid", f"{link}_flit_valid"),
        row(f"{label} kind", kind, text=name_in(Packet), hold=True),
        row(
            f"{label} word 0",
            kind,
            lane(f"{link}_flit_data", 0, 32),
            text=lambda kind, data: word(data) if kind in _WITH_DATA else None,
            hold=True,
        ),
    ]


def vector(label: str, stream: str) -> list[Row]:
    """The first lanes of a register's write, or of a store, taken as FP32."""
    return [
        row(f"{label} valid", f"{stream}_valid"),
        row(f"{label} as FP32", *lanes(f"{stream}_data", range(3), 32), text=fp32, hold=True),
    ]


def active_units() -> list[Row]:
    return signals(*(f"active_{unit}" for unit in ACTIVE.members))
