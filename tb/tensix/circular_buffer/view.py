"""What the waves of `circular_buffer` open on: buffer 0, and the first two clients."""

from ....hw.config import CircularBufferConfig
from ....hw.tensix.circular_buffer.ports import Need, Op
from ...kit.view import Row, Section, hexadecimal, name_in, row, signals

CLIENTS_SHOWN = 2


def _assigned(op: int, address: int) -> str | None:
    return hexadecimal(address) if op in (Op.SET_WRITE_POINTER.value, Op.SET_READ_POINTER.value) else None


def _client(number: int) -> list[Row]:
    command, response = f"command_{number}", f"response_{number}"
    return [
        *signals(f"{command}_valid"),
        row(f"{number}: op", f"{command}_op", hold=True),
        row(f"{number}: buffer", f"{command}_buffer", hold=True),
        row(f"{number}: pages", f"{command}_pages", hold=True),
        row(f"{number}: new pointer", f"{command}_op", f"{command}_address", text=_assigned, hold=True),
        *signals(f"{response}_valid"),
        row(f"{number}: address", f"{response}_address", text=hexadecimal, hold=True),
    ]


def _need(need: int) -> str | None:
    return None if need == Need.NOTHING.value else name_in(Need)(need)


def view(config: CircularBufferConfig) -> list[Section]:
    shown = range(min(config.clients, CLIENTS_SHOWN))
    setup = [
        *signals("setup_valid"),
        row("base, page size", "setup_base", "setup_page_size", text=hexadecimal, hold=True),
        row("setup_pages", "setup_pages", hold=True),
    ]
    state = [
        row("pages in buffer 0", "levels_0"),
        *(row(f"{number}: asleep for", f"waits_{number}_need", text=_need) for number in shown),
        *(row(f"{number}: executing", f"client_{number}.pipeline_finishing") for number in shown),
        *signals("idle"),
    ]
    return [("Setup", setup), *((f"Client {number}", _client(number)) for number in shown), ("State", state)]
