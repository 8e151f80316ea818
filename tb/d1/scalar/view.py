"""What the waves of `d1_scalar` open on: thread 0, and every lane of the retirement trace."""

from ....hw.common.sram.protocol import Op
from ....hw.config import ScalarConfig
from ....hw.d1.scalar.ports import core_members
from ...kit.view import Section, hexadecimal, lane, row, signals
from ...riscv.view import assignment, mnemonic, refill


def view(config: ScalarConfig) -> list[Section]:
    retire, complete = (range(core_members(config)[name].dimensions[0]) for name in ("retire", "complete"))
    thread = [
        row("start", lane("start", 0, 1)),
        row("state", "status_0_state"),
        row("instructions retired", "status_0_retired"),
        row("exit value", "status_0_value"),
    ]
    retired = [row(f"retire_{n}", f"retire_{n}_instruction", text=mnemonic(64)) for n in retire]
    retired.insert(1, row("retire_0_value", "retire_0_value"))
    late = [
        row(f"complete_{n}", f"complete_{n}_rd", f"complete_{n}_value", text=assignment) for n in complete
    ]
    request = "core.data_0_request"
    data = [
        row("op", f"{request}_op"),
        row("address", f"{request}_address", text=hexadecimal),
        row(
            "word written",
            f"{request}_op",
            f"{request}_data",
            text=lambda op, word: None if op == Op.READ.value else word,
        ),
        row("word read", "core.data_0_response_data"),
    ]
    front_end = [
        row("cache refill", "core.fetch_cache_state", text=refill),
        row("fetching", "core.fetch_pc_0", text=hexadecimal, when=lane("core.fetch_fetching", 0, 1)),
        row("slots lost to misses", "counters_lost_icache"),
        row("slots lost to loads", "counters_lost_load"),
        *signals("idle"),
    ]
    return [
        ("Thread 0", thread),
        ("Retired, by lane", retired),
        ("Results that come later", late),
        ("Data port 0", data),
        ("Pipeline", front_end),
    ]
