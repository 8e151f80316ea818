"""Runs the passes on each function, and Clang before and after them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .....hw.tensix.sfpu.isa import GENERAL_REGISTERS
from ....programs.compiler import CompileError, Target
from .allocation import colour, insert_copies
from .constants import hoist, rematerialise
from .emission import emit
from .ir import MARK, Body, Module
from .operations import Function, Kind, NotInlinedError, Operation, SfpiError
from .predication import predicate
from .scheduling import schedule
from .selection import select


class _Effort(NamedTuple):
    registers: int
    """How many the scheduler and the constants may fill."""
    coalesces_boldly: bool


_EFFORTS = (
    *(_Effort(GENERAL_REGISTERS - spare, boldly) for spare in (0, 1) for boldly in (True, False)),
    *(_Effort(0, boldly) for boldly in (True, False)),
)
"""From the fastest code to that which needs the fewest registers."""


def _selected(module: Module, body: Body) -> tuple[Function, set[int]]:
    function, replaced = module.read(body)
    # A function that was not inlined keeps constants from its own start.
    function.blocks[0].operations.insert(0, Operation(Kind.LAUNCH, body.lines[1]))
    predicate(function)
    select(function)
    return function, replaced


def _lower_function(
    module: Module, body: Body, efforts: Sequence[_Effort] = _EFFORTS
) -> dict[int, list[str]]:
    """The lines that take the place of each line that changes."""
    function, replaced = _selected(module, body)
    if registers := efforts[0].registers:
        schedule(function, registers)
        hoist(function, registers)
    rematerialise(function)
    insert_copies(function)
    try:
        colours = colour(function, boldly=efforts[0].coalesces_boldly)
    except SfpiError:
        if len(efforts) == 1:
            raise
        return _lower_function(module, body, efforts[1:])
    inserted = emit(function, colours, module.lines)
    return {n: inserted[n] + ([] if n in replaced else [module.lines[n]]) for n in replaced | inserted.keys()}


def lower(module: Module) -> str:
    changes: dict[int, list[str]] = {}
    for body in module.vector_functions.values():
        changes |= _lower_function(module, body)
    return "\n".join(new for number, line in enumerate(module.lines) for new in changes.get(number, [line]))


def _diagnostic(module: Module, error: SfpiError, source: Path, headers: str) -> str:
    """As Clang would write it, at the innermost line that is not in `headers`."""
    places = [place for place in module.places(error.debug) if not place.startswith(headers)]
    first, *callers = places or [f"{source}:1:1"]
    lines = [f"{first}: error: {error}", *(f"{caller}: note: inlined from here" for caller in callers)]
    return "\n".join(["the program does not build:", *lines])


def compile_with_sfpi(
    target: Target, source: Path, flags: Sequence[str], product: Path, headers: str
) -> None:
    """As `target.compile_to`. `headers` starts the names of the files that are not the user's."""
    ir = product.with_suffix(".ll")
    target.compile_to(source, [*flags, "-emit-llvm"], ir, "-S")
    if MARK in (text := ir.read_text(encoding="utf-8")):
        module = Module(text)
        try:
            try:
                text = lower(module)
            except NotInlinedError:
                ir.write_text(module.inlined(), encoding="utf-8")
                target.compile_ir(ir, [*flags, "-S", "-emit-llvm"], ir)
                text = lower(module := Module(ir.read_text(encoding="utf-8")))
        except SfpiError as error:
            raise CompileError(_diagnostic(module, error, source, headers)) from None
        ir.write_text(text, encoding="utf-8")
    try:
        target.compile_ir(ir, [*flags, "-c", "-Xclang", "-disable-llvm-passes"], product)
    except CompileError:
        # From the source, Clang can give the error's line.
        target.compile_to(source, flags, product)
        raise
    finally:
        ir.unlink()
