"""Runs a graph on a D1 device: on its RTL, or on the golden back end, which gives the same bits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ....hw.d1.isa import LANES
from ....hw.numeric.formats import Format
from ....hw.numeric.matmul.dot_lane import TERMS
from ....hw.numeric.matmul.ports import Geometry
from ...d1 import DramBuffer
from ...d1.launcher import Launcher
from ...tools.progress import step_counter
from ..graph import Array, Graph, ModelError
from ..report import Report, Row
from .elements import from_storage, storage_for, to_storage
from .golden import Golden
from .launch import Launch, compile_for, machine_of
from .lowering.top import lower
from .planning.top import plan
from .profile import Profile
from .steps import Group, Lowered
from .tasks import Plan
from .views import Stored, roots
from .weights import Constants


@dataclass(frozen=True)
class Outcome:
    outputs: dict[str, Array]
    report: Report
    probes: dict[int, tuple[str, Array]]
    """For the number of a row, the name and the value of the tensor that its operators end with."""


class Backend:
    """Compiles one model's graphs for one device."""

    def __init__(self, device: Launcher, format: Format, constants: Constants) -> None:
        self._device = device
        self._format = format
        self._constants = constants

    def empty_report(self) -> Report:
        device = self._device
        peak = len(device.nodes) * LANES * LANES * TERMS // Geometry(device.config.vector.matmul).beats
        return Report((), peak, len(device.dram.rows) * device.dram.bytes_per_cycle if device.dram else 0)

    def plan(self, graph: Graph) -> Plan:
        return plan(self._lower(graph), machine_of(self._device))

    def run(
        self,
        graph: Graph,
        inputs: Mapping[str, Array | DramBuffer],
        into: Mapping[str, DramBuffer],
        *,
        on_rtl: bool,
        probe: bool,
    ) -> Outcome:
        """The golden back end always runs, so a run on the RTL is checked against it."""
        lowered = self._lower(graph)
        tensors = {**graph.inputs, **graph.outputs}
        buffers = {name: value for name, value in inputs.items() if isinstance(value, DramBuffer)}
        for name, buffer in (*buffers.items(), *into.items()):
            if storage_for(buffer.dtype).dtype != buffer.dtype:
                raise ModelError(
                    f"{name} is of type {tensors[name].dtype}, which cannot stay in a DRAM buffer"
                )
        given = {lowered.inputs[name]: buffer for name, buffer in buffers.items() if name in lowered.inputs}
        given |= {lowered.outputs[name]: buffer for name, buffer in into.items() if name in lowered.outputs}
        arrays = {
            name: to_storage(name, value.read() if isinstance(value, DramBuffer) else value)
            for name, value in inputs.items()
            if name in lowered.inputs
        }
        groups = lowered.groups
        clipped = sum(weights.clipped for weights in lowered.weights)
        report = replace(self.empty_report(), clipped=clipped)
        if clipped:
            report = replace(
                report, warnings=(f"{clipped:,} of the weights do not fit in {self._format.name.lower()}",)
            )

        with self._device.exclusive():
            compiled = compile_for(lowered, machine_of(self._device)) if on_rtl else None
            launch = Launch(self._device, compiled, given) if compiled else None
            results, probes = self._run_golden(graph, lowered, arrays, probe=probe)
            if compiled and launch:
                fed = {lowered.inputs[name]: array for name, array in arrays.items()}
                measured, execution = launch.run(fed, list(results))
                if wrong := [
                    each.name for each in results if measured[each].tobytes() != results[each].tobytes()
                ]:
                    warning = f"the RTL and the golden back end differ in {', '.join(wrong)}: this is a bug in Dojix"
                    report = replace(report, warnings=(*report.warnings, warning))
                results = measured
                profile = Profile(compiled, execution, groups)
                rows = profile.rows(launch.addresses, report.peak_macs)
                report = replace(report, seconds=execution.seconds, spans=profile.timeline())
            else:
                rows = [Row(group.name, group.kind, group.macs) for group in groups]
                for stored in results.keys() & given.keys():
                    given[stored].write(results[stored].reshape(given[stored].shape))

        outputs = {
            name: np.array(from_storage(results[lowered.outputs[name]], tensor.dtype)).reshape(tensor.shape)
            if tensor.size
            else np.empty(tensor.shape, tensor.dtype)
            for name, tensor in graph.outputs.items()
        }
        numbered = {number: probes[group] for number, group in enumerate(groups) if group in probes}
        return Outcome(outputs, replace(report, operators=tuple(rows)), numbered)

    def _lower(self, graph: Graph) -> Lowered:
        return lower(graph, self._format, self._constants, len(self._device.nodes))

    def _run_golden(
        self, graph: Graph, lowered: Lowered, inputs: Mapping[str, Array], *, probe: bool
    ) -> tuple[dict[Stored, Array], dict[Group, tuple[str, Array]]]:
        golden = Golden(lowered, inputs)
        dtypes = {operator.output.name: operator.output.dtype for operator in graph.operators}
        probes: dict[Group, tuple[str, Array]] = {}
        for step in step_counter(lowered.steps, "golden back end"):
            golden.run(step)
            if probe and step.group.probe:
                name, view = step.group.probe
                if any(result.stored in roots(view) for result in step.results):
                    probes[step.group] = name, from_storage(golden.read(view), dtypes[name])
            golden.forget(step)
        return {stored: golden.read(stored) for stored in lowered.outputs.values()}, probes
