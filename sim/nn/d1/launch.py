"""Puts a plan's weights, inputs and commands in a device's DRAM, launches it, and reads the outputs back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary, ref

import numpy as np

from ....hw.d1.isa import LANES
from ...d1 import DramBuffer
from ...d1.launcher import Launcher
from ...d1.report import Execution
from ...runtime.errors import DeviceError
from ...runtime.sizes import round_up
from ..graph import Array, ModelError
from .codegen.commands import DramAddress, Encoder, routines_of
from .codegen.pages import Linker, Pages
from .codegen.program import Program, build_program
from .machine import LEAST_SRAM, Machine
from .planning.top import plan
from .steps import Lowered, Weights
from .tasks import Plan, Region
from .views import Stored

_PROGRAM_SHARE = 16
"""At first, one part in this many of the SRAM is kept for the program."""
_LEAST_PROGRAM_BYTES = 16 * 1024
_CYCLE_MARGIN = 30
"""A run is stopped at this many times its estimate."""

_Kept = dict[tuple[ref[Stored | Weights], int], DramBuffer]
_resident: WeakKeyDictionary[Launcher, _Kept] = WeakKeyDictionary()
"""The constants in each device's DRAM. Each stays for as long as its model does."""


@dataclass(frozen=True)
class Compiled:
    machine: Machine
    plan: Plan
    program: Program


def machine_of(device: Launcher) -> Machine:
    dram, sram = device.dram, device.buffer_floor
    if dram is None:
        raise DeviceError("a model runs from DRAM, and this device has none")
    if sram < LEAST_SRAM:
        raise DeviceError(
            f"a model needs {LEAST_SRAM:,} bytes of each node's SRAM, but only {sram:,} are free"
        )
    program_bytes = round_up(max(_LEAST_PROGRAM_BYTES, sram // _PROGRAM_SHARE))
    return Machine(
        device.mesh, device.config, sram, program_bytes, len(dram.rows), dram.latency, dram.bytes_per_cycle
    )


def compile_for(lowered: Lowered, machine: Machine) -> Compiled:
    """The kernels depend on the plan, so if they turn out to need more SRAM, it is planned again."""
    while True:
        planned = plan(lowered, machine)
        program = build_program(planned, machine.config, routines_of(planned))
        if program.nbytes <= machine.program_bytes:
            return Compiled(machine, planned, program)
        machine = replace(machine, program_bytes=round_up(program.nbytes * 9 // 8))


def _image(region: Region, ports: int) -> Array:
    """A constant's bytes. A strip of weights has its 16 columns for each row of K in turn."""
    if isinstance(region.content, Stored):
        assert region.content.value is not None
        return np.ascontiguousarray(region.content.value)
    codes = region.content.codes
    matrices, depth, columns = codes.shape
    if columns % LANES:
        codes = np.pad(codes, ((0, 0), (0, 0), (0, -columns % LANES)))
    strips = codes.reshape(matrices, depth, -1, LANES).swapaxes(1, 2).reshape(-1, depth, LANES)
    return np.ascontiguousarray(strips[region.port :: ports])


def _is_constant(region: Region) -> bool:
    return isinstance(region.content, Weights) or region.content.value is not None


class Launch:
    """`given` has the buffers that the user has supplied for inputs and outputs."""

    def __init__(self, device: Launcher, compiled: Compiled, given: Mapping[Stored, DramBuffer]) -> None:
        self._device = device
        self._compiled = compiled
        self._kept = _resident.setdefault(device, {})
        for key, buffer in list(self._kept.items()):
            if key[0]() is None or not device.holds(buffer):
                self._kept.pop(key).free()
        self._buffers: dict[Region, DramBuffer] = {}
        for region in compiled.plan.regions:
            content = region.content
            if buffer := self._kept.get((ref(content), region.port)) or (
                isinstance(content, Stored) and given.get(content)
            ):
                self._buffers[region] = buffer
        self._check_room()

    @property
    def addresses(self) -> dict[Region, DramAddress]:
        return {region: self._address(buffer) for region, buffer in self._buffers.items()}

    def run(
        self, inputs: Mapping[Stored, Array], outputs: list[Stored]
    ) -> tuple[dict[Stored, Array], Execution]:
        """Constants go below everything that is written, so that no read of one waits for a write."""
        device, machine, plan = self._device, self._compiled.machine, self._compiled.plan
        with self._explaining_a_full_dram():
            for region in filter(_is_constant, self._missing()):
                buffer = device.dram_buffer(_image(region, machine.ports), region.port)
                self._buffers[region] = self._kept[ref(region.content), region.port] = buffer
        with device.scratch():
            with self._explaining_a_full_dram():
                for region in self._missing():
                    stored = region.content
                    assert isinstance(stored, Stored)
                    self._buffers[region] = device.dram_empty(stored.shape, stored.storage.dtype, region.port)
                    if stored in inputs:
                        self._buffers[region].write(inputs[stored].reshape(stored.shape))
                loads = self._load_commands()
            execution = device.execute(
                self._compiled.program.executable,
                threads=machine.config.threads,
                loads=loads,
                max_cycles=_CYCLE_MARGIN * (plan.cycles + 100 * machine.dram_latency + 10_000),
                expected_cycles=plan.cycles,
            )
            buffers = {region.content: buffer for region, buffer in self._buffers.items()}
            return {stored: buffers[stored].read() for stored in outputs}, execution

    def _missing(self) -> list[Region]:
        return [region for region in self._compiled.plan.regions if region not in self._buffers]

    def _address(self, buffer: DramBuffer) -> DramAddress:
        assert self._device.dram
        return DramAddress(self._device.dram.rows[buffer.port], buffer.address)

    def _load_commands(self) -> dict[tuple[int, int], list[tuple[int, bytes]]]:
        """Puts each thread's commands in DRAM. Gives what each node's SRAM must hold beside the program."""
        machine = self._compiled.machine
        encoder = Encoder(self._compiled.plan, machine, self.addresses)
        linker = Linker(self._compiled.program)
        mailboxes = machine.mailbox(0, 0), bytes(machine.mailbox(machine.nodes, 0) - machine.mailbox(0, 0))
        loads: dict[tuple[int, int], list[tuple[int, bytes]]] = {}
        for node in range(machine.nodes):
            threads = [
                Pages(encoder.commands((node, n)), n, machine, linker) for n in range(machine.config.threads)
            ]
            buffer = self._device.dram_empty(
                sum(pages.nbytes for pages in threads), np.uint8, node % machine.ports
            )
            loads[machine.place(node)] = [mailboxes]
            start = 0
            for pages in threads:
                part = buffer[start : start + pages.nbytes]
                part.write(np.frombuffer(pages.image(self._address(part)), np.uint8))
                loads[machine.place(node)].append(pages.boot(self._address(part)))
                start += pages.nbytes
        return loads

    def _check_room(self) -> None:
        for port in range(self._compiled.machine.ports):
            needed = sum(region.nbytes for region in self._missing() if region.port == port)
            if needed > (free := self._device.dram_free_bytes(port)):
                raise ModelError(
                    f"the model needs {needed:,} bytes of DRAM on port {port}, which has {free:,} free"
                )

    @contextmanager
    def _explaining_a_full_dram(self) -> Iterator[None]:
        """The commands, and the gaps between buffers, come on top of what `_check_room` counts."""
        try:
            yield
        except DeviceError as error:
            raise ModelError(f"the model does not fit in the DRAM: {error}") from None
