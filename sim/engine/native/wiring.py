"""Tells the C++ core where in memory the ports of its nodes are, and what joins them."""

import ctypes
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...tools.errors import UsageError
from . import libraries
from .axi_memory import RATE_UNIT, AxiMemory, master_ports
from .instance import ModelInstance, storage_bytes
from .storage import Storage
from .topology import Channel, Topology


def fields(copy: ModelInstance, ports: Sequence[str]) -> NDArray[np.uint64]:
    """An array of the core's `Field`. Each port is both the source and the destination of one."""
    sizes = [storage_bytes(copy.port(name).width) for name in ports]
    addresses = [copy.addresses[name] for name in ports]
    return np.array([*zip(addresses, addresses, sizes, strict=True)], np.uint64)


def add(core: int, topology: Topology, number: int, copy: ModelInstance, *, may_skip: bool) -> None:
    """Registers the next node. Its optional `now` input is driven with the cycle count."""
    now_bits = copy.ports["now"].width if "now" in copy.ports else 0
    if now_bits not in (0, 8, 16, 32, 64):
        raise UsageError(f"now must have 8, 16, 32 or 64 bits, not {now_bits}")
    # Input streams that the host drives. The node must run while one of them is valid.
    open_valids = [
        copy.addresses[name]
        for name, port in copy.ports.items()
        if port.field == "valid" and not port.output and (number, name) not in topology.driven
    ]
    libraries.core().dojix_engine_add(
        core,
        copy.handle,
        ctypes.cast(copy.tick, ctypes.c_void_p),
        copy.addresses.get("idle"),
        copy.addresses.get("now"),
        now_bits // 8,
        may_skip,
        (ctypes.c_void_p * len(open_valids))(*open_valids),
        len(open_valids),
    )
    libraries.core().dojix_engine_wake(core, number)


def join(core: int, channel: Channel, copies: Sequence[ModelInstance], delay: int) -> None:
    table = fields(copies[channel.sender], [start for start, _ in channel.ports])
    table[:, 1] = [copies[channel.receiver].addresses[end] for _, end in channel.ports]
    libraries.core().dojix_engine_join(
        core, channel.sender, channel.receiver, delay, table.ctypes.data, len(table)
    )


def axi_wires(copy: ModelInstance, master: str) -> NDArray[np.uint64]:
    """The core's `AxiPorts`: each one's address and size."""
    return fields(copy, [port.name for port in master_ports(copy.design, master)])[:, 1:].copy()


def attach(
    core: int, node: int, wires: NDArray[np.uint64], memory: AxiMemory, delay: int, storage: Storage
) -> int:
    """Returns the core's `AxiMemory`. `delay` is added to its latencies."""
    latencies = [cycles + delay for cycles in memory.latencies]
    rate = round(memory.bytes_per_cycle * RATE_UNIT)
    return libraries.core().dojix_engine_attach(
        core, node, wires.ctypes.data, storage.handle, memory.size, *latencies, rate
    )
