"""Finds a testbench's cases in the modules that declare them, so that no import list can lose one."""

import pkgutil
from collections import Counter
from importlib import import_module

from ..kit.cases import CASES, Case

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
    cases = [case for module in _modules(name) for case in CASES.values() if case.module == module]
    if twice := [name for name, count in Counter(case.name for case in cases).items() if count > 1]:
        raise ValueError(f"two cases are named {twice[0]}")
    return cases
