"""What the waves of `tensix_noc` open on: client 0, and its transfers on NoC 0."""

from ....hw.config import TensixNocConfig
from ....hw.tensix.torus.packet import REQUEST, RESPONSE
from ...kit.view import Row, Section, hexadecimal, lane, row, signals

_INTERFACE = "interface_0"


def _word(label: str, stream: str) -> Row:
    return row(label, lane(f"{_INTERFACE}.{stream}_data", 0, 32))


def view(config: TensixNocConfig) -> list[Section]:
    command = "client_0_command"
    client = [
        *signals(f"{command}_valid"),
        row("op", f"{command}_op", hold=True),
        row("local, remote", f"{command}_local", f"{command}_remote", text=hexadecimal, hold=True),
        row("length", f"{command}_length", hold=True),
        *signals("client_0_response_valid", "client_0_wait_blocked"),
    ]
    reads = [
        row("read address", f"{_INTERFACE}.read_port_request_address", text=hexadecimal),
        _word("word 0 read", "read_port_response"),
    ]
    packets = [
        row("request sent", f"{_INTERFACE}.send_{REQUEST}_header_kind"),
        _word("word 0 sent", f"send_{REQUEST}"),
        row("request received", f"{_INTERFACE}.receive_{REQUEST}_header_kind"),
        _word("word 0 received", f"receive_{REQUEST}"),
        row("response sent", f"{_INTERFACE}.send_{RESPONSE}_header_kind"),
        row("response received", f"{_INTERFACE}.receive_{RESPONSE}_header_kind"),
    ]
    writes = [
        row("write address", f"{_INTERFACE}.write_port_request_address", text=hexadecimal),
        _word("word 0 written", "write_port_request"),
    ]
    state = [
        row("tags in use", f"{_INTERFACE}.busy", text=int.bit_count),
        row("writes pending", f"{_INTERFACE}.pending_0_writes"),
        *signals("idle"),
    ]
    return [
        ("Client 0", client),
        ("From L1", reads),
        ("NoC 0", packets),
        ("To L1", writes),
        ("State", state),
    ]
