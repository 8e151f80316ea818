"""Blackhole's limits, where this hardware allows more."""

from collections.abc import Iterator

import numpy as np

from ....hw.tensix.isa import DATA_MOVERS, Processor
from ....hw.tensix.noc_ports import ATOMICS
from ...runtime.words import count
from ..build.stack import stack_size
from ..build.tags import Tag, TransferFlag
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.multicasts import rectangle
from ..machine.calls import Events, NocOp, as_calls, has_flag, has_op
from ..machine.history import Batch, CoreHistory

DATA_MOVER_RAM = 8192
COMPUTE_RAM = 4096
RUNTIME_ARGUMENTS = 341
"""Of one kernel on one core, the common ones included."""
PACKET_BYTES = 16384


def check_kernels(history: CoreHistory) -> Iterator[Mistake]:
    """The limits that a card's tools enforce before a kernel starts."""
    for processor, binary in history.binaries.items():
        executable = binary.executable
        entry = executable.address("kernel_main")
        variables = executable.address("__variables_size")
        stack = stack_size(executable)
        limit = DATA_MOVER_RAM if processor in DATA_MOVERS else COMPUTE_RAM
        if variables + stack > limit:
            text = (
                f"needs {variables:,} bytes of variables and {stack:,} of stack, but Blackhole's "
                f"{processor.name} processor has {limit:,} bytes of RAM. On a card it does not link, or its "
                "stack overwrites its variables: keep large arrays in a circular buffer"
            )
            yield Mistake(Rule.RAM_LIMIT, history, processor, entry, 0, text)
        kernel = binary.kernel
        if (arguments := len(kernel.runtime_args) + len(kernel.common_runtime_args)) > RUNTIME_ARGUMENTS:
            text = (
                f"is given {arguments:,} run-time arguments, but Metalium's limit is {RUNTIME_ARGUMENTS}. On "
                "a card the host refuses the program: pass the rest in a device.buffer()"
            )
            yield Mistake(Rule.ARGUMENT_LIMIT, history, processor, entry, 0, text)


def check_transfers(history: CoreHistory, batch: Batch) -> Iterator[Mistake]:
    for processor in DATA_MOVERS:
        if len(events := batch.events.get(processor, ())):
            transfers = batch.events[processor][has_op(events, NocOp.READ, NocOp.WRITE, *ATOMICS)]  # pyright: ignore
            yield from _long_packets(history, processor, transfers)
            yield from _wrapped_rectangles(history, processor, transfers)


def _distinct(events: Events, field: str) -> Events:
    return events[np.unique(events[field], return_index=True)[1]] if len(events) else events


def _long_packets(history: CoreHistory, processor: Processor, transfers: Events) -> Iterator[Mistake]:
    flags = history.binaries[processor].tags[Tag.TRANSFER]
    long = transfers[has_op(transfers, NocOp.READ, NocOp.WRITE) & (transfers["b"] > PACKET_BYTES)]
    for call in as_calls(_distinct(long, "pc")):
        if flags.get(call.pc, 0) & TransferFlag.ONE_PACKET:
            text = (
                f"moves {count(call.b, 'byte')} in one packet, but a packet has at most {PACKET_BYTES:,}. On "
                "a card the transfer is split behind the counters' back, and the barrier hangs: call "
                f"noc_async_{'read' if call.op is NocOp.READ else 'write'}(), which splits it"
            )
            yield Mistake(Rule.PACKET_TOO_LONG, history, processor, call.pc, call.cycle, text)


def _wrapped_rectangles(history: CoreHistory, processor: Processor, transfers: Events) -> Iterator[Mistake]:
    """On a small torus, the long way round can reach just the cores that were meant."""
    plan = history.machine.floorplan
    for call in as_calls(_distinct(transfers[has_flag(transfers, "multicast")], "held")):
        if rectangle(plan, call).wraps:
            first = "greater" if call.noc else "lesser"
            text = (
                "multicasts with its corners swapped, so that the rectangle wraps round the torus. On a "
                f"card it reaches other cores, and the barrier hangs: on NoC {call.noc}, give "
                f"get_noc_multicast_addr() the {first} x and y first"
            )
            yield Mistake(Rule.SWAPPED_CORNERS, history, processor, call.pc, call.cycle, text)
