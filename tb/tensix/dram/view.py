"""What the waves of `tensix_dram` open on: requests from the west on NoC 0, and their responses."""

from ....hw.config import TensixDramConfig
from ....hw.tensix.torus.packet import Kind
from ...dram.view import axi_rows
from ...kit.view import Row, Section, hexadecimal, lane, row, signals

_WITH_DATA = (Kind.WRITE.value, Kind.READ_DATA.value)


def _packets(link: str, label: str) -> list[Row]:
    kind = f"{link}_flit_header_kind"
    return [
        *signals(f"{link}_flit_valid"),
        row(label, kind, hold=True),
        row(
            f"{label}'s word 0",
            kind,
            lane(f"{link}_flit_data", 0, 32),
            text=lambda kind, word: word if kind in _WITH_DATA else None,
            hold=True,
        ),
    ]


def view(config: TensixDramConfig) -> list[Section]:
    requests = [
        *_packets("noc0_west_in", "request"),
        row("request's address", "noc0_west_in_flit_header_address", text=hexadecimal, hold=True),
    ]
    axi = axi_rows()
    state = [
        *signals("writer.i_valid", "writer.idle", "reader.i_valid", "reader.idle"),
        row("reads outstanding", "reader.master_outstanding_level"),
        *signals("idle"),
    ]
    return [
        ("From the NoC", requests),
        ("DRAM", axi),
        ("To the NoC", _packets("noc0_east_out", "response")),
        ("State", state),
    ]
