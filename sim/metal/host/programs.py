"""Turns the plan that a host program sends at a launch into a `Program`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...tools.cache import say
from ..api.memory import BankedMemory
from ..api.program import Program
from ..cores import CoreCoord
from .buffers import Buffers, as_cores


def _add_circular_buffer(program: Program, plan: dict[str, Any], l1: BankedMemory, buffers: Buffers) -> None:
    """The first index takes the memory, and the others share it."""
    if not (cores := as_cores(plan["cores"], l1)):
        return
    place: dict[str, Any] = {} if plan["buffer"] is None else {"tensor": buffers[plan["buffer"]]}
    for each in plan["indices"]:
        added = program.circular_buffer(
            cores,
            each["index"],
            format=each["format"].removeprefix("Raw"),
            tile=each["tile"],
            page_size=each["page_size"],
            size=plan["size"],
            **place,
        )
        place = {"share": added}


def _add_kernel(
    program: Program, plan: dict[str, Any], l1: BankedMemory, buffers: Buffers, includes: Sequence[Path]
) -> None:
    """A kernel on no cores is usual: it is for the second group of a split, which may be empty."""
    if not (cores := as_cores(plan["cores"], l1)):
        return
    options = plan["options"]
    options["compile_args"] = buffers.with_accessors_marked(options["compile_args"])
    add = program.compute if plan["is_compute"] else program.reader
    kernel = add(
        plan["source"], cores, includes=includes, common_runtime_args=plan["common_runtime_args"], **options
    )
    arguments = {CoreCoord(*core): words for core, words in plan["runtime_args"]}
    if strays := arguments.keys() - set(cores):
        say(f"dojix: warning: {kernel} has run-time arguments for {min(strays)}, where it does not run")
    kernel.set_runtime_args({core: words for core, words in arguments.items() if core not in strays})


def as_program(plan: dict[str, Any], l1: BankedMemory, buffers: Buffers, includes: Sequence[Path]) -> Program:
    program = Program()
    for circular_buffer in plan["circular_buffers"]:
        _add_circular_buffer(program, circular_buffer, l1, buffers)
    for semaphore in plan["semaphores"]:
        if cores := as_cores(semaphore["cores"], l1):
            program.semaphore(cores, semaphore["initial"])
    for kernel in plan["kernels"]:
        _add_kernel(program, kernel, l1, buffers, includes)
    return program
