"""A model in ONNX."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ..graph import Array, Graph, ModelError
from ..passes import optimise
from ..passes.folding import Constants
from .onnx_file import OnnxModel
from .reference import run_reference
from .repository import Repository
from .source import InputSpec, Source, is_buffer
from .translation import Translation


class OnnxSource(Source):
    def __init__(self, name: str, model: OnnxModel, repository: Repository | None) -> None:
        self.name = name
        self.repository = repository
        self.metadata = model.metadata
        self._model = model
        graph = model.structure.graph
        self.inputs = {each.name: self._spec(each) for each in graph.input if each.name not in model.weights}
        self.outputs = tuple(dict.fromkeys(each.name for each in graph.output))
        self._computed = {name for node in graph.node for name in node.output if name}
        weight_bytes = sum(weight.nbytes for weight in model.weights.values())
        self._constants = Constants(weight_bytes + model.structure.ByteSize())
        # For each set of shapes, the graphs, each with the values of the inputs that are built into it.
        self._graphs: dict[Hashable, list[tuple[dict[str, bytes], Graph]]] = {}

    def graph(self, inputs: Mapping[str, Any], *, fallback: bool = False) -> Graph:
        inputs = self.check(inputs)
        graphs = self._graphs.setdefault((fallback, *(tuple(value.shape) for value in inputs.values())), [])
        for built_in, graph in graphs:
            if all(
                not is_buffer(inputs[name]) and inputs[name].tobytes() == built_in[name] for name in built_in
            ):
                return graph
        self._constants.renew_budget()
        translation = Translation(self._model, self._constants, inputs, fallback=fallback)
        graph = optimise(translation.graph(), translation.builder)
        graphs.append(({name: inputs[name].tobytes() for name in translation.built_in}, graph))
        return graph

    def reference(self, inputs: Mapping[str, Any], names: Iterable[str]) -> dict[str, Array]:
        model = onnx.ModelProto()
        model.CopyFrom(self._model.structure)
        values = {**self._model.weights, **self.check(inputs)}
        names = list(dict.fromkeys(names))
        feeds = {each.name: values[each.name] for each in model.graph.input}
        results = run_reference(model, feeds, [name for name in names if name in self._computed])
        return {name: values[name] for name in names if name in values} | results

    def has_tensor(self, name: str) -> bool:
        return name in self._computed or name in self.inputs or name in self._model.weights

    def _spec(self, declared: onnx.ValueInfoProto) -> InputSpec:
        tensor = declared.type.tensor_type
        if tensor.elem_type not in helper.get_all_tensor_dtypes():
            raise ModelError(
                f"the input {declared.name!r} of {self.name} is not a tensor, so is not supported"
            )
        shape = tuple(
            axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else axis.dim_param or "?"
            for axis in tensor.shape.dim
        )
        dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        rows = self._rows(declared.name) if dtype.kind == "i" else None
        return InputSpec(dtype, shape if tensor.HasField("shape") else None, rows=rows)

    def _rows(self, name: str) -> int | None:
        """The size of the smallest embedding table that an input indexes, as it is or reshaped."""
        aliases = {name}
        sizes = []
        for node, _ in self._model.nodes:
            if node.op_type in ("Reshape", "Identity", "Squeeze", "Unsqueeze") and aliases & set(
                node.input[:1]
            ):
                aliases.update(node.output)
            elif node.op_type == "Gather" and aliases & set(node.input[1:]):
                table = self._model.weights.get(node.input[0])
                if table is not None and not any(attribute.i for attribute in node.attribute):
                    sizes += table.shape[:1]
        return min(sizes, default=None)
