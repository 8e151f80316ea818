"""The rules of docs/architecture.md."""

import ast
import math
from collections import Counter
from functools import cache
from importlib import import_module
from importlib.util import resolve_name
from inspect import isclass, isfunction, ismodule

import networkx as nx
import pytest
from amaranth import Elaboratable

LAYERS = ["hw", "sim", "tb", "scripts"]

# For a folder, every module and package in it, from the lowest layer up. Each may import only from the layers
# below its own, so the names that share a layer do not import each other.
INNER_LAYERS = {
    "sim": [
        "tools",
        "golden verilog programs charts",
        "catalogue synthesis engine drivers",
        "settings routing runtime",
        "traffic torus",
        "d1 metal",
        "nn",
    ],
    "sim/d1": [
        "types library intrinsics dram",
        "build manual buffers report",
        "dram_buffers",
        "diagnosis arguments",
        "machine regions",
        "scalar mesh execution",
        "launcher",
        "kernels",
        "device",
        "system trainer",
        "projection digits",
    ],
    "sim/nn": [
        "extra graph",
        "report_files",
        "passes segments report",
        "importers d1",
        "model resnet18 array_files",
        "generation",
    ],
    "sim/nn/d1": [
        "views",
        "steps elements",
        "weights tasks sizes",
        "golden lowering machine",
        "codegen limits",
        "planning",
        "launch",
        "profile",
        "backend",
    ],
    "sim/metal": ["cores build", "machine", "diagnosis", "checks", "runtime", "api", "matmul host"],
}

# What the code that plans a run may take from the golden model: nothing that decides who does what, or in
# which order.
SHARED_WITH_THE_MODEL = [
    # How numbers and tiles are encoded.
    "dojix.sim.golden.formats",
    "dojix.sim.golden.tile_formats",
    "dojix.sim.golden.tiles",
    # Records that both sides are given, and read.
    "dojix.sim.golden.noc.mesh.Rectangle",
    "dojix.sim.golden.noc.tables.Tables",
    "dojix.sim.golden.training.Recipe",
    # The model as itself: to train beside the device, and to read the instructions of a kernel that hangs.
    "dojix.sim.golden.training.Model",
    "dojix.sim.golden.riscv.hart.Decoded",
    "dojix.sim.golden.riscv.hart.decoder",
]

MAX_FILES_IN_A_FOLDER = 20
MAX_USES_OF_ANY = 49


def sources(root, folder):
    return sorted((root / folder).rglob("*.py"))


@cache
def parse(path):
    return ast.parse(path.read_bytes())


def module_name(root, path):
    return ".".join(("dojix", *path.relative_to(root).with_suffix("").parts)).removesuffix(".__init__")


def is_within(name, *modules):
    return f"{name}.".startswith(tuple(f"{module}." for module in modules))


def imports(root, folder):
    """(file, absolute dotted name) for everything imported below `folder`, in functions and branches too."""
    for path in sources(root, folder):
        package = ".".join(("dojix", *path.relative_to(root).parent.parts))
        for node in ast.walk(parse(path)):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((path, f"{module}.{alias.name}") for alias in node.names)


def assert_never_imports(root, folder, *forbidden):
    assert sources(root, folder), f"{folder} has no sources"
    for path, name in imports(root, folder):
        assert not is_within(name, *forbidden), f"{path} imports {name}"


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_run_one_way(root, layer):
    assert_never_imports(root, layer, *(f"dojix.{above}" for above in LAYERS[LAYERS.index(layer) + 1 :]))


@pytest.mark.parametrize("folder", INNER_LAYERS)
def test_imports_run_one_way_inside_sim(root, folder):
    heights = {name: height for height, names in enumerate(INNER_LAYERS[folder]) for name in names.split()}

    def part_of(path):
        return path.relative_to(root / folder).with_suffix("").parts[0]

    parts = {part_of(path) for path in sources(root, folder)} - {"__init__"}
    assert parts == set(heights), f"INNER_LAYERS must place exactly what {folder} holds"

    package = module_name(root, root / folder)
    for path, name in imports(root, folder):
        if is_within(name, package) and part_of(path) != "__init__":
            importer = part_of(path)
            imported = name.removeprefix(f"{package}.").partition(".")[0]
            is_below = heights.get(imported, math.inf) < heights[importer]
            assert imported == importer or is_below, f"{path} imports {name}"


def test_no_modules_import_each_other_in_a_cycle(root):
    modules = {module_name(root, path) for layer in LAYERS for path in sources(root, layer)}
    graph = nx.DiGraph()
    for layer in LAYERS:
        for path, name in imports(root, layer):
            imported = name if name in modules else name.rpartition(".")[0]
            if imported in modules:
                graph.add_edge(module_name(root, path), imported)
    assert not [sorted(knot) for knot in nx.strongly_connected_components(graph) if len(knot) > 1]


D1 = ["hw/d1", "sim/d1", "sim/golden/d1"]
TENSIX = ["hw/tensix", "sim/metal", "sim/golden/tensix"]


@pytest.mark.parametrize(("chip", "other"), [(D1, TENSIX), (TENSIX, D1)], ids=["d1", "tensix"])
def test_the_two_chips_do_not_import_each_other(root, chip, other):
    for folder in chip:
        assert_never_imports(root, folder, *(module_name(root, root / each) for each in other))


@pytest.mark.parametrize("folder", ["sim/d1", "sim/metal", "sim/runtime"])
def test_a_run_is_not_planned_by_the_model_that_checks_it(root, folder):
    for path, name in imports(root, folder):
        if is_within(name, "dojix.sim.golden"):
            assert is_within(name, *SHARED_WITH_THE_MODEL), f"{path} imports {name}"


def test_the_golden_model_imports_nothing_that_runs_rtl(root):
    for path, name in imports(root, "sim/golden"):
        if is_within(name, "dojix.sim"):
            assert is_within(name, "dojix.sim.golden", "dojix.sim.tools.errors"), f"{path} imports {name}"


@pytest.mark.parametrize("top", [*LAYERS, "sw", "tests"])
def test_a_folder_holds_no_more_than_a_page_of_files(root, top):
    files = (path for path in (root / top).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    counts = Counter(str(path.parent.relative_to(root)) for path in files)
    assert not {folder: count for folder, count in counts.items() if count > MAX_FILES_IN_A_FOLDER}


def test_the_hardware_has_real_types(root):
    uses = Counter(
        str(path.relative_to(root))
        for path in sources(root, "hw")
        for node in ast.walk(parse(path))
        if getattr(node, "id", None) == "Any" or getattr(node, "attr", None) == "Any"
    )
    assert uses.total() <= MAX_USES_OF_ANY, f"the most uses of Any are in {uses.most_common(5)}"


def test_the_hardware_touches_no_file_process_or_simulator(root):
    assert_never_imports(root, "hw", "os", "pathlib", "subprocess", "cocotb", "amaranth.sim", "amaranth.back")


def test_no_text_file_takes_its_encoding_from_the_locale(root):
    lacking = []
    for path in (root / "bootstrap.py", *(path for layer in LAYERS for path in (root / layer).rglob("*.py"))):
        for call in (node for node in ast.walk(parse(path)) if isinstance(node, ast.Call)):
            method, arguments = getattr(call.func, "attr", None), [ast.unparse(each) for each in call.args]
            is_text = method in ("read_text", "write_text") or (
                method == "open" and arguments in ([], ["'r'"], ["'w'"], ["'a'"])
            )
            if is_text and "encoding" not in [keyword.arg for keyword in call.keywords]:
                lacking.append(f"{path}:{call.lineno}")
    assert not lacking


def test_the_golden_model_uses_no_hardware_logic(root):
    assert_never_imports(root, "sim/golden", "amaranth")
    for path, name in imports(root, "sim/golden"):
        if name.startswith("dojix.hw."):
            module, _, attribute = name.rpartition(".")
            value = getattr(import_module(module), attribute)
            is_logic = (
                issubclass(value, Elaboratable) if isclass(value) else isfunction(value) or ismodule(value)
            )
            assert not is_logic, f"{path} imports {name}"


@pytest.mark.parametrize("folder", ["common", "dram", "noc", "numeric", "riscv"])
def test_shared_hardware_imports_neither_chip(root, folder):
    assert_never_imports(root, f"hw/{folder}", "dojix.hw.d1", "dojix.hw.tensix")
