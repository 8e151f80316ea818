"""Gives the vector unit instructions, plays its Dst, and holds each access and status to the model."""

from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.config import TensixSfpuConfig
from ....hw.tensix.sfpu.ports import THREADS
from ....hw.tensix.tiles import LANES, TILE, WORD_BITS
from ....sim.golden.tensix.sfpu import DstMode, Sfpu
from ....sim.golden.tensix.sfpu.arithmetic import Words
from ...kit import Beat, Rig, pack, unpack
from . import operands
from .programs import Programs

SfpuRig = Rig[TensixSfpuConfig]

TILES = 4
"""For each thread, which is the least that Dst has. Higher numbers wrap round."""
ELEMENTS = TILE * TILE
MODES = (DstMode(wide=True), DstMode(), DstMode(fp16=True), DstMode(wide=True, fp16=True))
_ADDRESS = ("thread", "tile", "quad", "odd")
_RECENT_WORDS = 12


class _Access(NamedTuple):
    """A read or a write that the model has made, and the words that led up to it."""

    tile: int
    elements: Words
    words: NDArray[np.uint32] | None
    recent: tuple[int, ...]

    def explain(self) -> str:
        return "after " + " ".join(f"{word:08x}" for word in self.recent)


def _elements(quad: int, odd: int) -> Words:
    return 2 * LANES * quad + 2 * np.arange(LANES) + odd


class Bench:
    """The model executes each word as the block takes it, so two threads at once must share no register."""

    def __init__(self, rig: SfpuRig) -> None:
        self.rig = rig
        self.sources = [rig.source(f"i_{thread}", idle=0) for thread in range(THREADS)]
        self.dst = np.zeros((THREADS, TILES, ELEMENTS), np.uint32)
        self.issued = 0
        """The cycles in which the block was `working`."""
        self._model_dst = self.dst.copy()
        self._taken: list[tuple[int, int]] = []
        self._written: tuple[int, int, int, int] | None = None
        """The `_ADDRESS` of this cycle's write."""
        self._noise = rig.new_random()
        self._start()
        for thread in range(THREADS):
            rig.monitor(f"i_{thread}").on_beat(partial(self._take, thread))
        rig.monitor("write").on_beat(self._check_write)
        rig.each_cycle(self._cycle)
        self.fill()

    def _start(self) -> None:
        self.model = Sfpu(self._model_read, self._model_write)
        self._reads = [deque[_Access]() for _ in range(THREADS)]
        self._writes = [deque[_Access]() for _ in range(THREADS)]
        self._recent = deque[int](maxlen=_RECENT_WORDS)
        self._was_idle = True
        self._draining = 0
        self._model_dst[:] = self.dst
        self.rig.write("drain", 0)
        self.set_mode(DstMode(wide=True))

    async def reset(self) -> None:
        await self.rig.reset()
        self._start()

    def set_mode(self, mode: DstMode) -> None:
        self.model.mode = mode
        for name, value in (*mode._asdict().items(), ("whole", self._noise.getrandbits(1))):
            self.rig.write(f"mode_{name}", value)

    def pace(self, idle: float) -> None:
        for source in self.sources:
            source.idle = idle

    def put(self, tile: int, words: ArrayLike) -> None:
        """Sets a tile of each thread, while the block is at rest."""
        self.dst[:, tile] = self._model_dst[:, tile] = np.asarray(words).astype(np.uint32)

    def fill(self) -> None:
        """New operands. Each word of tile 1 is like the one in its place in tile 0."""
        first = operands.any_words(self.rig.rng, ELEMENTS)
        self.put(0, first)
        self.put(1, operands.near(self.rig.rng, first))

    def send(self, program: Iterable[int], thread: int = 0) -> None:
        for word in program:
            self.sources[thread].send({"payload": word})

    async def settle(self) -> None:
        """Waits for each thread to finish, as the math block does, and then for the block to be idle."""
        rig = self.rig
        await rig.drain()
        for thread in range(THREADS):
            if self.model.has_scheduled(thread):
                self._draining = 1 << thread
                rig.write("drain", self._draining)
                self.model.drain(thread)
                await rig.step()
                await rig.until(lambda: rig.read("finished") & self._draining)
        self._draining = 0
        rig.write("drain", 0)
        await rig.step()
        await rig.until(lambda: rig.read("idle"))
        assert rig.read("finished") == (1 << THREADS) - 1, "it is idle, but has not finished"

    async def run(self, program: Iterable[int], thread: int = 0) -> None:
        self.send(program, thread)
        await self.settle()

    def _take(self, thread: int, beat: Beat) -> None:
        self._taken.append((thread, beat["payload"]))

    def _model_read(self, thread: int, tile: int, elements: Words) -> NDArray[np.uint32]:
        self._reads[thread].append(_Access(tile, elements, None, tuple(self._recent)))
        return self._model_dst[thread, tile % TILES, elements]

    def _model_write(self, thread: int, tile: int, elements: Words, words: NDArray[np.uint32]) -> None:
        self._writes[thread].append(_Access(tile, elements, words, tuple(self._recent)))
        self._model_dst[thread, tile % TILES, elements] = words

    def _check_write(self, beat: Beat) -> None:
        thread, tile, quad, odd = (beat[f"address_{field}"] for field in _ADDRESS)
        self._written = (thread, tile % TILES, quad, odd)
        assert self._writes[thread], f"thread {thread} wrote tile {tile}, which was not expected"
        expected = self._writes[thread].popleft()
        lanes = beat["lanes"] >> np.arange(LANES) & 1 == 1
        elements = _elements(quad, odd)[lanes]
        assert tile == expected.tile and np.array_equal(elements, expected.elements), (
            f"wrote {elements} of tile {tile}, and not {expected.elements} of {expected.tile}, "
            f"{expected.explain()}"
        )
        words = unpack(beat["data"], WORD_BITS, LANES)[lanes]
        assert expected.words is not None
        for place in np.flatnonzero(words != expected.words):
            raise AssertionError(
                f"element {elements[place]} of tile {tile} is {words[place]:08x}, "
                f"and not {expected.words[place]:08x}, {expected.explain()}"
            )
        self.dst[thread, tile % TILES, elements] = words

    def _serve_read(self, *, issues: bool) -> None:
        """The data is noise whenever the port does not define it. A stalled load repeats."""
        rig = self.rig
        data = self._noise.getrandbits(LANES * WORD_BITS)
        if rig.read("read_valid"):
            thread, tile, quad, odd = (rig.read(f"read_address_{field}") for field in _ADDRESS)
            assert self._reads[thread], f"thread {thread} read tile {tile}, which was not expected"
            expected = self._reads[thread].popleft() if issues else self._reads[thread][0]
            elements = _elements(quad, odd)
            assert (tile, elements[0]) == (expected.tile, expected.elements[0]), (
                f"read from {elements[0]} of tile {tile}, and not {expected.elements[0]} of {expected.tile}, "
                f"{expected.explain()}"
            )
            if self._written != (thread, tile % TILES, quad, odd):
                data = pack(self.dst[thread, tile % TILES, elements], WORD_BITS)
        rig.write("read_data", data)

    def _cycle(self) -> None:
        rig = self.rig
        finished = rig.read("finished")
        idle = rig.read("idle")
        working = rig.read("working")
        self.issued += working
        for thread in range(THREADS):
            is_writing = self._written and self._written[0] == thread
            owes = is_writing or self._reads[thread] or self._writes[thread]
            assert not (owes and idle), f"it is idle, but thread {thread} has an access to make"
            assert not (finished >> thread & 1 and (owes or self.model.has_scheduled(thread))), (
                f"thread {thread} has finished, but has an access or a macro's instruction to make"
            )
        assert not (idle and working), "it is working while it is idle"
        assert idle or not self._was_idle or self._draining, "it stopped being idle with nothing to do"
        self._was_idle = idle and not self._taken
        self._serve_read(issues=bool(working))
        for thread, word in self._taken:
            self._recent.append(word)
            self.model.execute(thread, word)
        self._taken.clear()
        self._written = None


def start(rig: SfpuRig) -> tuple[Bench, Programs]:
    return Bench(rig), Programs(rig.new_random())
