"""The driver and scoreboard for the `host` port, through which a host reads and writes L1.

The `tensix_core` and `tensix_grid` testbenches both use it.
"""

from typing import Any

from ....hw.common.sram.protocol import WORD_BYTES, Fault, Op
from ...kit import Rig

EVERY_BYTE = (1 << WORD_BYTES) - 1


class Host:
    """Queues requests for whole words, and expects their responses in order. `Rig.drain` waits for them."""

    def __init__(self, rig: Rig[Any]) -> None:
        self._requests, self._sink = rig.source("host_request", 0), rig.sink("host_response", 0)
        self._board = rig.scoreboard("host_response")

    def pace(self, *, requests: float = 0, responses: float = 0) -> None:
        """Sets the fraction of cycles in which requests are withheld, and in which responses are refused."""
        self._requests.idle, self._sink.stall = requests, responses

    def write(self, address: int, content: bytes, fault: Fault = Fault.NONE) -> None:
        for place, word in self._words(address, content):
            self._requests.send({"op": Op.WRITE, "address": place, "mask": EVERY_BYTE, "data": word})
            self._board.expect({"fault": fault}, f"a write to {place:#x}")

    def check(self, address: int, content: bytes) -> None:
        """Reads, and expects `content`."""
        for place, word in self._words(address, content):
            self._requests.send({"op": Op.READ, "address": place})
            self._board.expect({"fault": Fault.NONE, "data": word}, f"a read of {place:#x}")

    @staticmethod
    def _words(address: int, content: bytes) -> list[tuple[int, int]]:
        return [
            (address + offset, int.from_bytes(content[offset : offset + WORD_BYTES], "little"))
            for offset in range(0, len(content), WORD_BYTES)
        ]
