"""Finds the memories that a NoC address names."""

from collections.abc import Sequence

from .....hw.tensix.grid.floorplan import Place
from .....hw.tensix.noc_ports import NOC_ADDRESS
from ...build.plan import CorePlan
from ...diagnosis.multicasts import rectangle
from ...diagnosis.words import name_cores
from ...machine.calls import Call
from ...machine.grid import GridMachine
from ...machine.history import span
from ...machine.written import State
from .clocks import Thread
from .memory import L1, Memory
from .reports import Reporter

_PLACE_SHIFT = NOC_ADDRESS["x"].offset
_X_BITS = NOC_ADDRESS["x"].width


def local_address(remote: int) -> int:
    """The part of a NoC address that is within its memory."""
    return remote & (1 << _PLACE_SHIFT) - 1


def _code(place: Place) -> int:
    return place[0] | place[1] << _X_BITS


class Network:
    """The memories of a grid. A core's comes into being when it is first used."""

    def __init__(self, machine: GridMachine, plans: Sequence[CorePlan], reporter: Reporter) -> None:
        self._plans = {plan.core: plan for plan in plans}
        self._machine = machine
        self._reporter = reporter
        self._cores = {_code(place): core for core, place in machine.floorplan.cores.items()}
        self._banks = {
            _code(place): Memory(f"DRAM bank {bank}", reporter)
            for bank, place in enumerate(machine.floorplan.banks)
        }
        self.memories: dict[Place, L1] = {}
        self._rectangles: dict[tuple[Place, int, int, bool], list[Memory]] = {}

    def l1(self, core: Place) -> L1:
        if core not in self.memories:
            plan = self._plans.get(core) or CorePlan(core=core)
            written = self._machine.written[core].copy()
            self.memories[core] = L1(name_cores(core), self._reporter, plan, written)
        return self.memories[core]

    def memory_at(self, remote: int) -> Memory | None:
        """That of a unicast, or None where there is none. The hardware reports that."""
        code = remote >> _PLACE_SHIFT
        return self.l1(self._cores[code]) if code in self._cores else self._banks.get(code)

    def receivers(self, sender: Thread, call: Call) -> Sequence[Memory]:
        """Those of a write or an atomic."""
        if not call.has("multicast"):
            memory = self.memory_at(call.held)
            return (memory,) if memory else ()
        own = sender.history.core
        key = own, call.held >> _PLACE_SHIFT, call.noc, call.has("loopback")
        if key not in self._rectangles:
            left_out = set() if call.has("loopback") else {own}
            cores = rectangle(self._machine.floorplan, call).cores - left_out
            self._rectangles[key] = [self.l1(core) for core in sorted(cores)]
        return self._rectangles[key]

    def keep_written(self) -> None:
        """What a run wrote is there for the next, except in buffers and scratchpads, which are only lent."""
        for core, memory in self.memories.items():
            lent = [span(buffer) for buffer in memory.plan.buffers if not buffer.on_tensor]
            lent += [each for kernel in memory.plan.kernels for each in kernel.scratchpads().values()]
            for each in lent:
                memory.written.mark(each.start, each.stop, State.UNWRITTEN)
            self._machine.written[core].merge(0, memory.written.words(0, self._machine.config.l1_size))
