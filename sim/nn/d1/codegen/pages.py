"""Lays a thread's commands out in DRAM, in pages.

Each page ends by turning to the next, and by fetching the one after that in its own place.
"""

from collections.abc import Iterable
from functools import cache
from itertools import accumulate

from .....hw.d1.dma.packets import Kind
from ....runtime.sizes import round_up
from ..machine import Machine
from ..tasks import Kernel, Transfer
from .commands import DOORBELL, PAGE, Command, DramAddress, descriptor, transfer_command, words
from .program import Program

_ALIGNMENT = 8
_TURN_BYTES = 48
_BOOT_BYTES = 128
"""Each thread's part of `nn_boot`."""


class Linker:
    """Gives commands the addresses of their routines."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.address = cache(self._address)

    def _address(self, routine: str | Kernel) -> int:
        name = routine if isinstance(routine, str) else self._program.kernels[routine]
        return self._program.executable.address(name)

    def encode(self, command: Command) -> bytes:
        content = words(self.address(command.routine)) + command.arguments
        return content.ljust(round_up(len(content), _ALIGNMENT), b"\0")


class Pages:
    def __init__(self, commands: Iterable[Command], thread: int, machine: Machine, linker: Linker) -> None:
        self._thread = thread
        self._machine = machine
        self._linker = linker
        self._pages = [bytearray()]
        for content in map(linker.encode, commands):
            if len(self._pages[-1]) + len(content) + _TURN_BYTES > machine.page_bytes:
                self._pages.append(bytearray())
            self._pages[-1] += content
        self._offsets = list(
            accumulate((round_up(len(page) + _TURN_BYTES) for page in self._pages), initial=0)
        )

    @property
    def nbytes(self) -> int:
        return self._offsets[-1]

    def image(self, place: DramAddress) -> bytes:
        """What goes in DRAM at `place`."""
        pages = (bytes(page) + self._turn(number, place) for number, page in enumerate(self._pages))
        return b"".join(page.ljust(round_up(len(page)), b"\0") for page in pages)

    def boot(self, place: DramAddress) -> tuple[int, bytes]:
        """The address and the bytes of the thread's first commands, which go in SRAM with the program."""
        first = self._linker.encode(transfer_command([self._fetch(0, place)]))
        return self._linker.address("nn_boot") + self._thread * _BOOT_BYTES, first + self._turn(-1, place)

    def _fetch(self, number: int, place: DramAddress) -> bytes:
        """Past the last page, it fetches nothing."""
        start, stop = self._offsets[number : number + 2] if number < len(self._pages) else (0, 0)
        pull = Transfer(Kind.PULL, 0, start, self._machine.page(self._thread, number), stop - start)
        return descriptor(pull, place, arrived=PAGE + self._thread)

    def _turn(self, number: int, place: DramAddress) -> bytes:
        thread = self._thread
        fields = words(self._machine.page(thread, number + 1), PAGE + thread, DOORBELL + thread)
        return self._linker.encode(Command("nn_turn_page", fields + self._fetch(number + 2, place)))
