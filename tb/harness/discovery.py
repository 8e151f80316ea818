"""Finds a testbench's cases in the modules that declare them, so that no import list can lose one."""

import ast
import pkgutil
import sys
from collections.abc import Iterator
from hashlib import sha256
from importlib import import_module
from importlib.util import resolve_name
from inspect import getsource
from types import ModuleType

from ..kit.cases import CASES, Case

_JUDGES = ("dojix.tb.", "dojix.sim.golden.")
"""Where the code lies that decides whether a test passes."""
FIRST_MODULE = "regression"
"""The module of a block's testbench that lists its configurations. Its cases run first."""


def _modules(name: str) -> list[str]:
    """Imports a module, or a package and every module at any depth in it."""
    folders = getattr(import_module(name), "__path__", [])
    children = [child.name for child in pkgutil.iter_modules(folders)]
    children.sort(key=lambda child: child != FIRST_MODULE)
    return [name, *(module for child in children for module in _modules(f"{name}.{child}"))]


def declared_in(name: str) -> list[Case]:
    """The cases of a module or a package, in the order that they run."""
    return [case for module in _modules(name) for case in CASES.values() if case.module == module]


def _imported_by(module: ModuleType) -> Iterator[str]:
    for node in ast.walk(ast.parse(getsource(module))):
        if isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
            yield origin
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def sources_digest(name: str) -> str:
    """A digest of a testbench, with all that it imports, at any remove, of the benches and the models."""
    names = _modules(name)
    for each in names:
        imported = dict.fromkeys(_imported_by(sys.modules[each]))
        names += [
            new for new in imported if new.startswith(_JUDGES) and new in sys.modules and new not in names
        ]
    return sha256("".join(getsource(sys.modules[each]) for each in sorted(names)).encode()).hexdigest()
