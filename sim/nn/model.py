"""A loaded model, which runs on a device."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..d1 import DramBuffer
from ..d1.launcher import Launcher
from ..runtime.errors import warn
from .d1.backend import Backend
from .d1.tasks import Plan
from .d1.weights import FORMATS, Constants
from .graph import Array, Graph, ModelError, Operator, Tensor
from .importers import InputSpec, Source, open_source
from .report import Report, Row
from .segments import segments

BACKENDS = ("rtl", "golden")


def load(model: str | Path | onnx.ModelProto, *, for_text: bool = False) -> "Model":
    """`model` is an ONNX model or its file, a folder, or a Hugging Face name such as `owner/model`.

    A folder's ONNX file comes before its safetensors, unless the model is `for_text`, which `generate` needs.
    """
    return Model(open_source(model, prefer_llama=for_text))


class Model:
    """It is compiled at each run, for the shapes of the inputs. Its weights stay in a device's DRAM."""

    def __init__(self, source: Source, constants: Constants | None = None) -> None:
        self.source = source
        self.constants = constants or Constants()
        """The weights as they have been rounded so far. Sources that share their weights can share this."""

    @property
    def inputs(self) -> Mapping[str, InputSpec]:
        return self.source.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.source.outputs

    def plan(self, device: Launcher, inputs: Mapping[str, Any], *, format: str = "bfloat16") -> Plan:
        """What each thread of each node would do. It needs no RTL, and can be printed."""
        return self._backend(device, format).plan(self.source.graph(self.source.check(inputs)))

    def run(
        self,
        device: Launcher,
        inputs: Mapping[str, Any],
        *,
        format: str = "bfloat16",
        backend: str = "rtl",
        fallback: str | None = None,
        into: Mapping[str, DramBuffer] | None = None,
        compare: bool = True,
    ) -> tuple[dict[str, Array], Report]:
        """Gives the outputs by name, and the report. docs/guides/models.md is the manual.

        `format` is that of the weights. An input may be a buffer in the device's DRAM, and `into` has buffers
        for outputs that should stay there. Without `compare`, the reference does not run, and the report has
        no errors.
        """
        _check_choice("backend", backend, BACKENDS)
        _check_choice("fallback", fallback, (None, "host"))
        chip = self._backend(device, format)
        inputs = self.source.check(inputs)
        graph = self.source.graph(inputs, fallback=fallback == "host")
        into = dict(into or {})
        _check_buffers(device, graph, inputs, into)

        values: dict[Tensor, Any] = {tensor: inputs[name] for name, tensor in graph.inputs.items()}
        outputs: dict[str, Array] = {}
        report = chip.empty_report()
        probes: dict[int, tuple[str, Array]] = {}
        *earlier, last = segments(graph)

        def is_compared(name: str) -> bool:
            return compare and self.source.has_tensor(name)

        for segment in (*earlier, last):
            if isinstance(segment, Operator):
                report = report.followed_by(
                    replace(chip.empty_report(), operators=(_run_on_host(segment, values),))
                )
                continue
            fed = {name: values[tensor] for name, tensor in segment.inputs.items()}
            kept = into if segment is last else {}
            outcome = chip.run(segment, fed, kept, on_rtl=backend == "rtl", is_compared=is_compared)
            outputs = outcome.outputs
            values |= {segment.outputs[name]: array for name, array in outputs.items()}
            probes |= {len(report.operators) + number: probe for number, probe in outcome.probes.items()}
            report = report.followed_by(outcome.report)

        if kinds := dict.fromkeys(row.kind for row in report.host_operators):
            warning = f"these operators ran on the host, and their work is not counted: {', '.join(kinds)}"
            report = replace(report, warnings=(*report.warnings, warning))
        if compare:
            report = self._with_errors(report, inputs, probes)
        warn(report.warnings)
        return outputs, report

    def reference(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """onnxruntime's outputs."""
        return self.source.reference(_on_host(self.source.check(inputs)), self.outputs)

    def _backend(self, device: Launcher, format: str) -> Backend:
        _check_choice("format", format, tuple(FORMATS))
        if not isinstance(device, Launcher):
            raise ModelError(f"a model runs on a d1.Device, not on {type(device).__name__}")
        device.check_open()
        return Backend(device, FORMATS[format], self.constants)

    def _with_errors(
        self, report: Report, inputs: Mapping[str, Any], probes: Mapping[int, tuple[str, Array]]
    ) -> Report:
        """A model that onnxruntime cannot run has no errors, which is no reason to lose its results."""
        try:
            expected = self.source.reference(_on_host(inputs), [name for name, _ in probes.values()])
        except ModelError:
            return report
        rows = list(report.operators)
        for number, (name, array) in probes.items():
            if name in expected and expected[name].size == array.size:
                rows[number] = replace(rows[number], error=relative_error(array, expected[name]))
        return replace(report, operators=tuple(rows))


@np.errstate(all="ignore")
def relative_error(array: Array, reference: Array) -> float:
    """‖array − reference‖ / ‖reference‖. Equal infinities and NaNs are left out, and unequal ones give 1."""
    found, expected = (each.astype(np.float64).ravel() for each in (array, reference))
    finite = np.isfinite(found) & np.isfinite(expected)
    if not np.array_equal(found[~finite], expected[~finite], equal_nan=True):
        return 1.0
    difference, size = np.linalg.norm((found - expected)[finite]), np.linalg.norm(expected[finite])
    return float(difference / size) if size else float(difference > 0)


def _on_host(values: Mapping[str, Any]) -> dict[str, Array]:
    return {name: value.read() if isinstance(value, DramBuffer) else value for name, value in values.items()}


def _run_on_host(operator: Operator, values: dict[Tensor, Any]) -> Row:
    """Adds its results to `values`."""
    given = (
        values[tensor] if tensor.value is None else tensor.value.astype(tensor.dtype)
        for tensor in operator.inputs
    )
    results = operator.attributes["evaluate"](
        *(each.read() if isinstance(each, DramBuffer) else each for each in given)
    )
    values |= dict(zip(operator.outputs, results, strict=True))
    return Row(operator.name, operator.attributes["kind"], bound="host")


def _check_choice(name: str, value: object, choices: tuple[str | None, ...]) -> None:
    if not (isinstance(value, str | None) and value in choices):
        raise ModelError(
            f"{name} must be {', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}, not {value!r}"
        )


def _check_buffers(
    device: Launcher, graph: Graph, inputs: Mapping[str, Any], into: Mapping[str, DramBuffer]
) -> None:
    buffers = {name: value for name, value in inputs.items() if not isinstance(value, np.ndarray)}
    for name, buffer in (*buffers.items(), *into.items()):
        if not (isinstance(buffer, DramBuffer) and device.holds(buffer)):
            raise ModelError(f"{name} must be a buffer in this device's DRAM that has not been freed")
    for name, buffer in into.items():
        if not (tensor := graph.outputs.get(name)):
            raise ModelError(f"the model has no output {name!r}: it has {', '.join(graph.outputs)}")
        if (buffer.shape, buffer.dtype) != (tensor.shape, tensor.dtype):
            raise ModelError(
                f"the output {name!r} is {tensor.dtype} {list(tensor.shape)}, but its buffer is {buffer}"
            )
        others = [*buffers.items(), *(pair for pair in into.items() if pair[0] != name)]
        for other, each in others:
            apart = (
                each.address + each.nbytes <= buffer.address or buffer.address + buffer.nbytes <= each.address
            )
            if each.port == buffer.port and not apart:
                raise ModelError(f"the buffers of {name} and {other} overlap")
