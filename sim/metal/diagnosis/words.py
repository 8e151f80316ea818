"""The phrases that faults, warnings and deadlocks share."""

from collections.abc import Sequence

from ....hw.tensix.grid.floorplan import Place

NAMED_CORES = 4


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listing(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else "".join(names)


def name_cores(*cores: Place) -> str:
    names = [f"({x},{y})" for x, y in cores]
    if len(names) > NAMED_CORES:
        names[NAMED_CORES - 1 :] = [f"{len(names) - NAMED_CORES + 1} more"]
    return listing(names)
