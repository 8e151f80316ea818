"""Chooses what `dojix run` runs a program on: the scalar core alone, or whole nodes."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields, replace
from typing import cast

from ...hw.config import NodeConfig, ScalarConfig
from ...sim import settings
from ...sim.catalogue import select
from ...sim.d1.build import needs_node
from ...sim.programs.elf import Executable
from ...sim.settings import Setting
from ...sim.tools.errors import ToolError, UsageError

CORE = "d1_scalar"
NODE = "d1_node"
_CORE_KEYS = {entry.name for entry in fields(ScalarConfig)}


def _copy_core_settings_to_node(given: Sequence[Setting]) -> list[Setting]:
    """Repeats each `d1_scalar` setting for `d1_node`, unless the node has its own.

    A file's setting is copied if the file sets nothing for the node, and a `--set` if none gives the node
    that key.
    """
    has_table = any(each.block == NODE and each.file for each in given)
    keys_set = {each.key for each in given if each.block == NODE and not each.file}
    extended = []
    for each in given:
        extended.append(each)
        if each.block == CORE and not (has_table if each.file else each.key in keys_set):
            extended.append(replace(each, block=NODE))
    return extended


def _asks_for_a_node(given: Sequence[Setting]) -> bool:
    """Whether a setting applies to the node alone, with no counterpart for the scalar core."""
    cores = {(each.key, each.file) for each in given if each.block in (CORE, None) and each.key in _CORE_KEYS}
    return any(each.block in (NODE, None) and (each.key, each.file) not in cores for each in given)


def configs(arguments: argparse.Namespace) -> tuple[ScalarConfig | None, NodeConfig]:
    """The configurations of the scalar core and the node. The first is None if the options need a node."""
    preset, given = settings.read(arguments.preset, arguments.config, arguments.set)
    found = settings.apply(select([CORE, NODE]), preset, _copy_core_settings_to_node(given))
    core = cast(ScalarConfig, found[CORE])
    node = cast(NodeConfig, found[NODE])
    return None if arguments.mesh or arguments.timeline or _asks_for_a_node(given) else core, node


def build_for(
    core: ScalarConfig | None, node: NodeConfig, build: Callable[[NodeConfig], Executable]
) -> tuple[Executable, ScalarConfig | None]:
    """Builds the program. Returns it with `core` if it can run on the core alone, or else with None.

    Only a built program shows whether it needs a node, so it may be built twice.
    """
    like_core = replace(node, **asdict(core)) if core else node
    try:
        program = build(like_core)
    except (ToolError, UsageError):
        if like_core == node:
            raise
        program = build(node)
        if not needs_node(program):
            raise
        return program, None
    if core and not needs_node(program):
        return program, core
    return program if like_core == node else build(node), None
