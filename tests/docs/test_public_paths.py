"""Every import path and name that users are shown works, and is the real home of its thing."""

import ast
import re
from importlib import import_module
from inspect import ismodule
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[2]
TEXTS = [
    path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.py"))
]

# What release 0.1.0 showed, by module. These stay even if the docs stop showing them.
RELEASED = {
    "hw.common.sram_map": "locate",
    "hw.config": "ConvertConfig MatmulConfig PRESETS RouterConfig SramConfig",
    "hw.numeric.convert": "Convert",
    "hw.numeric.formats": "Format",
    "hw.numeric.matmul": "Matmul",
    "hw.tensix.noc_ports": "Op noc_address",
    "hw.tensix.tiles": "DataFormat",
    "sim.catalogue": "BLOCKS",
    "sim.d1": "",
    "sim.d1.build": "build",
    "sim.d1.digits": "EPOCHS MESH NODES RECIPES TRAINING_SAMPLES learn",
    "sim.d1.kernels.elementwise": "exp polynomial reciprocal rsqrt",
    "sim.d1.kernels.operands": "default_bias tile_a tile_b",
    "sim.d1.manual": "",
    "sim.d1.mesh": "run",
    "sim.d1.scalar": "run",
    "sim.d1.trainer": "sram_bytes",
    "sim.engine.native": "Engine Topology",
    "sim.engine.streamline": "",
    "sim.golden.all_reduce": "all_reduce tree_all_reduce",
    "sim.golden.conv3x3": "conv3x3",
    "sim.golden.formats": "decode encode encode_with_flags",
    "sim.golden.matmul": "matmul",
    "sim.golden.metal": "",
    "sim.golden.rows": "layer_norm softmax",
    "sim.golden.sfpu": "",
    "sim.golden.sram": "SramModel",
    "sim.golden.tiles": "",
    "sim.golden.training": "Model",
    "sim.golden.vector_math": "gelu",
    "sim.metal": "",
    "sim.metal.matmul": "multicast resident tile_at_a_time",
    "sim.torus": "Command Torus",
    "sim.traffic": "TrafficMesh",
}

# Each host API is one namespace, which also gathers the errors, formats and configurations that it uses.
RELEASED_APIS = {
    "d1": """Buffer CompileError CycleLimitError Dead Deadlock Device DeviceError DeviceWarning
        DieConfig Fault NodeConfig Recipe Run System Trainer""",
    "metal": """Buffer Cause CircularBuffer CompileError CoreCoord CoreRange CoreRangeSet CycleLimitError
        DataFormat Deadlock Device DeviceError DeviceWarning Fault Kernel Program Run RunError
        Sharding TensixGridConfig Tensor Waves semaphore_address split_work tile_size""",
}

# The record that `Torus` takes is the model's own, so that one script drives both.
SHARED_WITH_THE_MODEL = {"dojix.sim.torus.Command"}


def shown_paths():
    """The dotted path of everything that a text imports from Dojix, or names in full."""
    paths = set()
    for text in TEXTS:
        paths.update(re.findall(r"\bdojix\.(?:hw|sim|tb|scripts|sw)\b(?:\.\w+)*", text))
        for module, names in re.findall(r"from (dojix[\w.]*) import (\([^)]*\)|[\w, ]+)", text):
            paths.update(f"{module}.{name.split()[0]}" for name in re.findall(r"\w[\w ]*", names))
    return paths


def released_paths():
    modules = {f"dojix.{module}": names.split() for module, names in RELEASED.items()}
    return {*modules, *(f"{module}.{name}" for module, names in modules.items() for name in names)}


def defined_names(module):
    """Those that its own source defines rather than imports. A package's source is all of its folder."""
    folders = getattr(module, "__path__", None)
    files = [file for each in folders for file in Path(each).rglob("*.py")] if folders else [module.__file__]
    names = set()
    for file in files:
        for statement in ast.parse(Path(file).read_bytes()).body:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                names.add(statement.name)
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                nodes = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
                names.update(node.id for node in nodes if isinstance(node.ctx, ast.Store))
    return names - {"__all__"}


def test_the_texts_are_searched():
    assert {"dojix.sim.d1", "dojix.sim.metal", "dojix.hw.numeric.convert.Convert"} <= shown_paths()


@pytest.mark.parametrize("path", sorted((shown_paths() | released_paths()) - {"dojix.sw"}))
def test_a_path_leads_to_the_home_of_its_thing(path):
    thing = resolve_name(path)
    if ismodule(thing):
        assert thing.__name__ == path
        assert defined_names(thing), f"{path} only forwards"
        return
    owner, _, name = path.rpartition(".")
    is_gathered = owner.removeprefix("dojix.sim.") in RELEASED_APIS or path in SHARED_WITH_THE_MODEL
    if ismodule(module := resolve_name(owner)) and not is_gathered:
        assert name in defined_names(module), f"{owner} only forwards {name}"


@pytest.mark.parametrize("api", RELEASED_APIS)
def test_a_host_api_has_every_name_that_is_shown(api):
    module = import_module(f"dojix.sim.{api}")
    shown = {name for text in TEXTS for name in re.findall(rf"(?<![\w./-]){api}\.([A-Z]\w+|\w+(?=\())", text)}
    assert {*shown, *RELEASED_APIS[api].split()} <= set(module.__all__)
