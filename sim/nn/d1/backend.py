"""Runs a graph on a D1 device: on its RTL, or on the golden back end, which gives the same bits."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ....hw.d1.isa import LANES
from ....hw.numeric.formats import Format
from ....hw.numeric.matmul.dot_lane import TERMS
from ....hw.numeric.matmul.ports import Geometry
from ...d1 import DramBuffer
from ...d1.launcher import Launcher
from ..graph import Array, Graph, ModelError, Operator, Tensor
from ..report import Report, Row
from .elements import from_storage, storage_for, to_storage
from .golden import Watch, run_golden
from .launch import Launch, compile_for, machine_of
from .limits import limits_of
from .lowering.top import lower
from .planning.top import plan
from .profile import Profile
from .sizes import check_sizes
from .steps import Group, Lowered
from .tasks import Plan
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
        is_compared: Callable[[str], bool],
    ) -> Outcome:
        """The golden back end always runs, so a run on the RTL is checked against it.

        `is_compared` tells by its name whether a tensor is of use as a row's probe.
        """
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

        probes: dict[int, tuple[str, Array]] = {}

        def keeping(number: int, tensor: Tensor) -> Watch:
            return Watch((tensor,), lambda array: probes.update({number: (tensor.name, array)}))

        watches = [*limits_of(graph), *(keeping(*each) for each in _ends(graph, groups, is_compared))]
        with self._device.exclusive():
            compiled = compile_for(lowered, machine_of(self._device)) if on_rtl else None
            launch = Launch(self._device, compiled, given) if compiled else None
            results = run_golden(lowered, arrays, watches)
            if compiled and launch:
                fed = {lowered.inputs[name]: array for name, array in arrays.items()}
                measured, execution = launch.run(fed, list(results))
                differing = (each for each in results if measured[each].tobytes() != results[each].tobytes())
                if names := ", ".join(each.name for each in differing):
                    warning = f"the RTL and the golden back end differ in {names}: this is a bug in Dojix"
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
        return Outcome(outputs, replace(report, operators=tuple(rows)), probes)

    def _lower(self, graph: Graph) -> Lowered:
        lowered = lower(graph, self._format, self._constants, len(self._device.nodes))
        check_sizes(lowered, self._device.dram)
        return lowered


def _ends(
    graph: Graph, groups: list[Group], is_compared: Callable[[str], bool]
) -> Iterator[tuple[int, Tensor]]:
    """The number of each group, and the last of its tensors that can be compared.

    A group that has none takes the result of its node, whose last operators were fused into another group.
    """
    places = {operator: place for place, operator in enumerate(graph.operators)}
    nodes: dict[str, list[Operator]] = {}
    for operator in graph.operators:
        nodes.setdefault(operator.name, []).append(operator)
    for number, group in enumerate(groups):
        own = sorted(group.operators, key=lambda operator: places.get(operator, 0), reverse=True)
        others = [operator for each in own for operator in reversed(nodes.get(each.name, []))]
        if end := next((each for each in (*own, *others) if is_compared(each.output.name)), None):
            yield number, end.output
