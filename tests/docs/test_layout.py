"""The rules of docs/architecture.md."""

import ast
from importlib import import_module
from importlib.util import resolve_name
from inspect import isclass, isfunction, ismodule

import pytest
from amaranth import Elaboratable

LAYERS = ["hw", "sim", "tb", "scripts"]


def imports(root, folder):
    """(file, absolute dotted name) for everything imported below `folder`."""
    for path in (root / folder).rglob("*.py"):
        package = ".".join(("dojix", *path.relative_to(root).parent.parts))
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((path, f"{module}.{alias.name}") for alias in node.names)


def assert_never_imports(root, folder, *forbidden):
    for path, name in imports(root, folder):
        assert not f"{name}.".startswith(tuple(f"{module}." for module in forbidden)), (
            f"{path} imports {name}"
        )


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_run_one_way(root, layer):
    assert_never_imports(root, layer, *(f"dojix.{above}" for above in LAYERS[LAYERS.index(layer) + 1 :]))


def test_the_two_chips_do_not_import_each_other(root):
    assert_never_imports(root, "hw/d1", "dojix.hw.tensix")
    assert_never_imports(root, "hw/tensix", "dojix.hw.d1")


def test_the_hardware_touches_no_file_process_or_simulator(root):
    assert_never_imports(root, "hw", "os", "pathlib", "subprocess", "cocotb", "amaranth.sim", "amaranth.back")


def test_no_text_file_takes_its_encoding_from_the_locale(root):
    lacking = []
    for path in (root / "bootstrap.py", *(path for layer in LAYERS for path in (root / layer).rglob("*.py"))):
        for call in (node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call)):
            method, arguments = getattr(call.func, "attr", None), [ast.unparse(each) for each in call.args]
            is_text = method in ("read_text", "write_text") or (
                method == "open" and arguments in ([], ["'r'"], ["'w'"], ["'a'"])
            )
            if is_text and "encoding" not in [keyword.arg for keyword in call.keywords]:
                lacking.append(f"{path}:{call.lineno}")
    assert not lacking


def test_the_golden_model_uses_no_hardware_logic(root):
    assert_never_imports(root, "sim/golden", "amaranth", "dojix.sim.engine", "dojix.sim.metal")
    for path, name in imports(root, "sim/golden"):
        if name.startswith("dojix.hw."):
            module, _, attribute = name.rpartition(".")
            value = getattr(import_module(module), attribute)
            is_logic = (
                issubclass(value, Elaboratable) if isclass(value) else isfunction(value) or ismodule(value)
            )
            assert not is_logic, f"{path} imports {name}"
