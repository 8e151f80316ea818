"""Reads an ONNX model, and parts its weights from its structure."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import onnx
import onnx.inliner
import onnx.version_converter
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper

from ..graph import Array, ModelError
from ..passes.folding import read_only
from .repository import Repository, checked, first_line

MAX_NODES = 100_000
"""Once functions are inlined. A few that call each other twice would otherwise fill any memory."""

_OLDEST_OPSET = 7
"""Before it, operators broadcast differently. ONNX converts an older model, if it can."""

_MAX_CALL_DEPTH = 64
_MAX_INLINE_ELEMENTS = 1024
"""Smaller weights stay in the structure too, because ONNX's shape inference reads them."""

_MAX_READS_OF_A_BYTE = 4
"""Tensors may share external data, but not so often that a small file fills the memory."""


def read_onnx(repository: Repository, name: str) -> "OnnxModel":
    path = repository.file(name)
    if path is None:
        raise repository.lacks(f"has no file {name}")
    try:
        model = onnx.load_model(checked(path), format="protobuf", load_external_data=False)
    except DecodeError:
        raise ModelError(f"{path} is damaged, cut short, or not an ONNX model") from None
    folder = str(PurePosixPath(name).parent)
    return OnnxModel(str(path), model, lambda location: repository.data(location, folder))


class OnnxModel:
    def __init__(self, name: str, model: onnx.ModelProto, find: Callable[[str], Path] | None = None) -> None:
        """`model` is left as it is. `find` gives the file that holds some external data."""
        self._name = name
        self._find = find
        self._file_sizes: dict[Path, int] = {}
        self._bytes_read = 0
        self.opsets = opsets_of(model)
        self._check(model)
        self.weights: dict[str, Array] = {}
        self.structure = onnx.ModelProto()
        """The model with its functions inlined, and with its large weights as inputs."""
        try:
            self._part(model)
        except ModelError:
            raise
        except (
            ValueError,
            TypeError,
            KeyError,
            RuntimeError,
            OSError,
            onnx.checker.ValidationError,
        ) as error:
            raise ModelError(f"{name} is damaged: {first_line(error)}") from None
        graph = self.structure.graph
        self.nodes = needed(graph.node, [output.name for output in graph.output])
        self.names = {name for node in walk(graph.node) for name in node.output if name}
        self.names.update(self.weights, (each.name for each in graph.input))

    def _check(self, model: onnx.ModelProto) -> None:
        if not model.graph.output or not self.opsets:
            raise ModelError(f"{self._name} is damaged, cut short, or not an ONNX model")
        latest = onnx.defs.onnx_opset_version()
        if not 1 <= self.opsets.get("", latest) <= latest:
            raise ModelError(
                f"{self._name} uses ONNX's operator set {self.opsets['']}, "
                f"and only those up to {latest} are supported"
            )
        if _inlined_size(model) > MAX_NODES:
            raise ModelError(f"{self._name} has more than {MAX_NODES:,} nodes, with its functions inlined")

    def _part(self, model: onnx.ModelProto) -> None:
        source = model.graph
        graph = helper.make_graph(
            source.node, source.name or "graph", [], source.output, value_info=source.value_info
        )
        for tensor in source.initializer:
            value = self.weights[tensor.name] = read_only(numpy_helper.to_array(self._loaded(tensor)))
            if value.size <= _MAX_INLINE_ELEMENTS:
                graph.initializer.append(numpy_helper.from_array(value, tensor.name))
            else:
                graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, value.shape))
        # Old exporters list each weight as an input too.
        graph.input.extend(each for each in source.input if each.name not in self.weights)
        imports = [helper.make_opsetid(domain, version) for domain, version in self.opsets.items()]
        # The file's own version may be too new for onnxruntime, or too old for weights that are not inputs.
        version = max(helper.find_min_ir_version_for(imports, ignore_unknown=True), 8)
        self.structure = helper.make_model(
            graph, opset_imports=imports, functions=model.functions, ir_version=version
        )
        self._embed(self.structure, has_sparse=bool(source.sparse_initializer))
        if model.functions:
            self.structure = onnx.inliner.inline_local_functions(self.structure, convert_version=True)
        if self.opsets.get("", _OLDEST_OPSET) < _OLDEST_OPSET:
            try:
                self.structure = onnx.version_converter.convert_version(self.structure, _OLDEST_OPSET)
            except (RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError):
                raise ModelError(
                    f"{self._name} uses ONNX's operator set {self.opsets['']}, "
                    f"and cannot be converted to {_OLDEST_OPSET}, the oldest that is supported"
                ) from None
        self.opsets = opsets_of(self.structure)
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}

    def _embed(self, model: onnx.ModelProto, *, has_sparse: bool) -> None:
        """Loads the external data of attributes and subgraphs, so that no library goes looking for it."""
        nodes = walk([*model.graph.node, *(node for function in model.functions for node in function.node)])
        attributes = [attribute for node in nodes for attribute in node.attribute]
        attributes += [attribute for function in model.functions for attribute in function.attribute_proto]
        for attribute in attributes:
            graphs = [attribute.g, *attribute.graphs]
            has_sparse |= attribute.HasField("sparse_tensor") or bool(attribute.sparse_tensors)
            has_sparse |= any(graph.sparse_initializer for graph in graphs)
            for tensor in (
                attribute.t,
                *attribute.tensors,
                *(t for graph in graphs for t in graph.initializer),
            ):
                if external_data_helper.uses_external_data(tensor):
                    tensor.CopyFrom(self._loaded(tensor))
        if has_sparse:
            raise ModelError(f"{self._name} has sparse tensors, which are not supported")

    def _loaded(self, tensor: onnx.TensorProto) -> onnx.TensorProto:
        if not external_data_helper.uses_external_data(tensor):
            return tensor
        if self._find is None:
            raise ModelError(f"{self._name} keeps its weights in other files: give the path of its ONNX file")
        entries = {entry.key: entry.value for entry in tensor.external_data}
        path = self._find(entries.get("location", ""))
        size = self._file_sizes.setdefault(path, path.stat().st_size)
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
        if not 0 <= offset <= offset + length <= size:
            raise ModelError(
                f"{entries['location']} is cut short: it ends before the weight {tensor.name!r} does"
            )
        self._bytes_read += length
        if self._bytes_read > _MAX_READS_OF_A_BYTE * sum(self._file_sizes.values()):
            raise ModelError(f"{self._name} is damaged: its weights overlap in {entries['location']}")
        data = np.fromfile(path, np.uint8, length, offset=offset).tobytes()
        return onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type, raw_data=data)


def opsets_of(proto: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {domain_of(each): each.version for each in proto.opset_import}


def domain_of(proto: onnx.NodeProto | onnx.OperatorSetIdProto) -> str:
    return "" if proto.domain == "ai.onnx" else proto.domain


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [
        graph
        for attribute in node.attribute
        for graph in ([attribute.g] if attribute.HasField("g") else attribute.graphs)
    ]


def walk(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those of their subgraphs."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from walk(graph.node)


def reads(node: onnx.NodeProto) -> list[str]:
    """A node's inputs, and what its subgraphs take from the scope round it."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in reads(inner)] + [each.name for each in graph.output]
        names += [name for name in used if name not in own]
    return list(dict.fromkeys(names))


def needed(
    nodes: Iterable[onnx.NodeProto], outputs: Iterable[str]
) -> list[tuple[onnx.NodeProto, list[bool]]]:
    """The nodes that `outputs` depend on, each with which of its own outputs are used."""
    names = set(outputs) - {""}
    kept = []
    for node in reversed(list(nodes)):
        used = [name in names for name in node.output]
        if any(used):
            names.update(reads(node))
            kept.append((node, used))
    return kept[::-1]


def _inlined_size(model: onnx.ModelProto) -> int:
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    sizes: dict[tuple[str, str, str], int] = {}

    def size(nodes: Iterable[onnx.NodeProto], depth: int) -> int:
        total = 0
        for node in walk(nodes):
            key = (node.domain, node.op_type, node.overload)
            if key in functions and key not in sizes:
                sizes[key] = size(functions[key].node, depth + 1) if depth < _MAX_CALL_DEPTH else MAX_NODES
            # Inlining copies a function's constants too, so a kilobyte of them counts as a node.
            total += 1 + sizes.get(key, 0) + (node.ByteSize() >> 10 if depth else 0)
        return total

    return size(model.graph.node, 0)
