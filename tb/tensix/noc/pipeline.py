"""Integration tests of `tensix_noc` with the circular buffers and a DRAM endpoint.

Python generators play three kernels, and make the calls that Metalium's kernels would. They move an image
from DRAM, through two nodes and back to DRAM. The RTL top level is in `pipeline_top.py`.
"""

import logging
from collections.abc import Generator
from typing import Any

import numpy as np
from cocotbext.axi import AxiBus, AxiRam
from numpy.typing import NDArray

from ....hw.config import TensixNocConfig
from ....hw.tensix.circular_buffer.ports import Need
from ....hw.tensix.circular_buffer.ports import Op as BufferOp
from ....hw.tensix.faults import Cause
from ....hw.tensix.noc_ports import Op, noc_address
from ....sim.golden import formats
from ...kit import Beat, Rig, case
from .pipeline_top import CORE, DRAM, DRAM_ADDRESS_BITS, RELAY, Pipeline

TILE, FACE = 32, 16
TILE_BYTES = 2 * TILE * TILE
PAGES = 3
BUFFER, SLOT, SEMAPHORE = 0x100, 0x200, 0x40
"""In L1: the core's circular buffer, the relay's room for one tile, and a semaphore in each."""
SOURCE, RESULT = 0x1000, 0x80000

Kernel = Generator[tuple[str, dict[str, Any]], Beat, None]
"""Yields (client, command), and is sent each response."""


def _fits(config: TensixNocConfig) -> bool:
    return config.clients >= 2 and config.faults and config.l1_size >= BUFFER + (PAGES + 1) * TILE_BYTES


def _tiles(image: NDArray[np.uint16]) -> bytes:
    """Tiles in row-major order, each as four row-major faces."""
    rows, columns = (side // TILE for side in image.shape)
    return image.reshape(rows, 2, FACE, columns, 2, FACE).transpose(0, 3, 1, 4, 2, 5).tobytes()


def _photograph() -> NDArray[np.uint16]:
    """96×128 pixels of scikit-learn's china.jpg (by danielbuechele, CC BY 2.0), as BF16 grey."""
    from sklearn.datasets import load_sample_image  # Slow to import.

    return formats.encode(
        np.asarray(load_sample_image("china.jpg"))[100:196, 150:278].mean(axis=2) / 255, "bfloat16"
    )


def _buffer(kernel: str, op: BufferOp) -> tuple[str, dict[str, Any]]:
    return f"{kernel}_buffers", {"op": op, "buffer": 0, "pages": 1}


def _noc(kernel: str, op: Op, **fields: int) -> tuple[str, dict[str, Any]]:
    return f"{kernel}_noc", {"op": op, "noc": kernel == "writer", **fields}


def reader(tiles: int, *, barrier: bool = True, length: int = TILE_BYTES) -> Kernel:
    """The kernel that reads tiles from DRAM into the circular buffer. Its options let a test misuse it."""
    for tile in range(tiles):
        yield _buffer("reader", BufferOp.RESERVE)
        page = (yield _buffer("reader", BufferOp.WRITE_POINTER))["address"]
        yield _noc(
            "reader",
            Op.READ,
            remote=noc_address(*DRAM, SOURCE + tile * TILE_BYTES),
            local=page,
            length=length,
        )
        if barrier:
            yield _noc("reader", Op.READ_BARRIER)
        yield _buffer("reader", BufferOp.PUSH)
    yield _noc("reader", Op.READ_BARRIER)


def writer(tiles: int, *, flush: bool = True) -> Kernel:
    """The kernel that sends each tile from the circular buffer to the relay, once the relay has room."""
    for tile in range(tiles):
        yield _buffer("writer", BufferOp.WAIT)
        page = (yield _buffer("writer", BufferOp.READ_POINTER))["address"]
        yield _noc("writer", Op.SEMAPHORE_WAIT, local=SEMAPHORE, value=tile)
        yield _noc("writer", Op.WRITE, remote=noc_address(*RELAY, SLOT), local=page, length=TILE_BYTES)
        # No barrier comes between the data and its flag: the NoC keeps their order.
        yield _noc("writer", Op.INCREMENT, remote=noc_address(*RELAY, SEMAPHORE), value=1)
        if flush:
            yield _noc("writer", Op.WRITES_FLUSHED)
        yield _buffer("writer", BufferOp.POP)
    yield _noc("writer", Op.WRITE_BARRIER)


def relay(tiles: int) -> Kernel:
    """The kernel on the second node, which writes each tile to DRAM and then signals the writer."""
    for tile in range(tiles):
        yield _noc("relay", Op.SEMAPHORE_WAIT_MIN, local=SEMAPHORE, value=tile + 1)
        yield _noc(
            "relay",
            Op.WRITE,
            remote=noc_address(*DRAM, RESULT + tile * TILE_BYTES),
            local=SLOT,
            length=TILE_BYTES,
        )
        yield _noc("relay", Op.WRITE_BARRIER)
        yield _noc("relay", Op.INCREMENT, remote=noc_address(*CORE, SEMAPHORE), value=1)
    yield _noc("relay", Op.ATOMIC_BARRIER)


async def _run(rig: Rig[Any], *kernels: Kernel) -> None:
    """Runs kernels side by side, each with one command in flight."""
    waiting: dict[Kernel, str] = {}

    def resume(kernel: Kernel, response: Any) -> None:
        try:
            client, command = kernel.send(response)
        except StopIteration:
            waiting.pop(kernel, None)
        else:
            rig.source(f"{client}_command", idle=0).send(command)
            rig.sink(f"{client}_response", stall=0)
            waiting[kernel] = client

    for kernel in kernels:
        resume(kernel, None)
    while waiting:
        await rig.step()
        for kernel, client in list(waiting.items()):
            if (responses := rig.monitor(f"{client}_response")).transferred:
                resume(kernel, responses.beats[-1])


async def _prepare(rig: Rig[Any]) -> None:
    rig.source("setup", idle=0).send({"buffer": 0, "base": BUFFER, "page_size": TILE_BYTES, "pages": PAGES})

    def clear_semaphore(kernel: str) -> Kernel:
        yield _noc(kernel, Op.SEMAPHORE_SET, local=SEMAPHORE, value=0)

    await _run(rig, clear_semaphore("writer"), clear_semaphore("relay"))


def _dram(rig: Rig[Any]) -> AxiRam:
    logging.getLogger(f"cocotb.{rig.dut._name}.axi").setLevel(logging.WARNING)
    return AxiRam(AxiBus.from_prefix(rig.dut, "axi"), rig.dut.clk, rig.dut.rst, size=1 << DRAM_ADDRESS_BITS)


@case(cycles=20_000, when=_fits, top=Pipeline)
async def image_pipeline(rig: Rig[TensixNocConfig]) -> None:
    """An image passes through the reader, the circular buffer, the writer and the relay, and is unchanged."""
    content, dram = _tiles(_photograph()), _dram(rig)
    dram.write(SOURCE, content)
    seen: set[tuple[int, int]] = set()
    rig.each_cycle(lambda: seen.add((rig.read("overview_pages_held"), rig.read("overview_reader_needs"))))
    await _prepare(rig)
    tiles = len(content) // TILE_BYTES
    await _run(rig, reader(tiles), writer(tiles), relay(tiles))

    assert dram.read(RESULT - 64, len(content) + 128) == bytes(64) + content + bytes(64), "the image differs"
    assert {held for held, _ in seen} == set(range(PAGES + 1)), "the buffer did not fill"
    assert (PAGES, Need.SPACE.value) in seen, "the reader never slept on a full buffer"
    for name in ("buffer_fault", "buffer_warning", "core_fault", "relay_fault"):
        assert Cause(rig.read(f"overview_{name}")) == Cause.NONE, name


@case(cycles=20_000, when=_fits, top=Pipeline)
async def a_kernel_that_misuses_its_buffer_is_told_how(rig: Rig[TensixNocConfig]) -> None:
    _dram(rig)
    whole = PAGES * TILE_BYTES
    for cause, kernels in (
        (Cause.PUSH_WHILE_FILLING, [reader(1, barrier=False)]),
        (Cause.POP_WHILE_UNSENT, [reader(1), writer(1, flush=False)]),
        (Cause.TRANSFER_LEAVES_BUFFER, [reader(1, length=whole + 1)]),
        (Cause.NONE, [reader(1, length=whole), writer(1)]),
    ):
        await rig.reset()
        await _prepare(rig)
        await _run(rig, *kernels)
        await rig.step(100)
        assert Cause(rig.read("overview_buffer_fault")) == cause
