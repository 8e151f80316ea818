"""Reads Tenstorrent's `noc_latencies.yaml`: the cycles that batches of transfers took on its cards."""

import math
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from ....sim.tools.errors import UsageError
from ....sim.tools.inputs import read_at_most

LARGEST_SIZE = 64 * 1024
_WORMHOLE = 2
_BLACKHOLE = 3


class Mechanism(IntEnum):
    UNICAST = 0
    MULTICAST = 1
    LINKED_MULTICAST = 2


class Pattern(IntEnum):
    """Who starts the transfers, and with whom. Those with FROM are reads."""

    ONE_FROM_ONE = 0
    ONE_TO_ONE = 1
    ONE_FROM_ALL = 2
    ONE_TO_ALL = 3
    ALL_TO_ALL = 4
    ALL_FROM_ALL = 5
    ONE_TO_ROW = 6
    ROW_TO_ROW = 7
    ONE_TO_COLUMN = 8
    COLUMN_TO_COLUMN = 9


class Memory(IntEnum):
    L1 = 0
    ALL_DRAM_BANKS = 1
    ONE_DRAM_BANK = 2


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One batch of transfers, at several sizes."""

    mechanism: Mechanism
    pattern: Pattern
    memory: Memory
    transfers: int
    """By each core that starts any."""
    peers: int
    """The cores at the far ends, or 0 for one core or for DRAM."""
    same_axis: bool
    """A lone peer is in the same column."""
    stateful: bool
    loopback: bool
    noc: int
    cycles: dict[int, float]
    """By the bytes of each transfer."""

    @property
    def reads(self) -> bool:
        return self.pattern in (Pattern.ONE_FROM_ONE, Pattern.ONE_FROM_ALL, Pattern.ALL_FROM_ALL)

    @property
    def multicasts(self) -> bool:
        return self.mechanism is not Mechanism.UNICAST


_DEFAULTS = {
    "mechanism": Mechanism.UNICAST,
    "pattern": Pattern.ONE_TO_ONE,
    "memory": Memory.L1,
    "num_transactions": 1,
    "num_subordinates": 1,
    "same_axis": False,
    "stateful": False,
    "loopback": False,
    "noc_index": 0,
    "arch": _WORMHOLE,
}
"""The file leaves out each field of a key that has this value."""


def _field(key: dict[Any, Any], name: str) -> Any:
    kind = type(_DEFAULTS[name])
    if name not in key:
        return _DEFAULTS[name]
    value = key[name]
    if type(value) is not (bool if kind is bool else int) or value < 0:
        raise ValueError(f"{name} must be {'true or false' if kind is bool else 'a whole number'}")
    return kind(value)


def _measured(sizes: list[int], latencies: object) -> dict[int, float]:
    """Leaves out the sizes that were not run, for which the file repeats a row's last measurement."""
    if not isinstance(latencies, list) or len(latencies) != len(sizes):
        raise ValueError(f"latencies must list {len(sizes)} numbers, one for each of transaction_sizes")
    if not all(type(cycles) in (int, float) and 0 < cycles < math.inf for cycles in latencies):
        raise ValueError("each of latencies must be a positive number")
    count = len(latencies)
    while count > 1 and latencies[count - 1] == latencies[count - 2]:
        count -= 1
    return dict(zip(sizes[:count], latencies, strict=False))


def _entry(item: object, sizes: list[int]) -> Entry | None:
    """None if it is another chip's."""
    if not isinstance(item, dict) or not isinstance(key := item.get("key"), dict):
        raise ValueError("it has no key")
    if _field(key, "arch") != _BLACKHOLE:
        return None
    if strange := key.keys() - _DEFAULTS.keys():
        raise ValueError(f"its key has the unknown field {strange.pop()!r}")
    return Entry(
        mechanism=_field(key, "mechanism"),
        pattern=_field(key, "pattern"),
        memory=_field(key, "memory"),
        transfers=_field(key, "num_transactions"),
        peers=_field(key, "num_subordinates"),
        same_axis=_field(key, "same_axis"),
        stateful=_field(key, "stateful"),
        loopback=_field(key, "loopback"),
        noc=_field(key, "noc_index"),
        cycles=_measured(sizes, item.get("latencies")),
    )


def _load(path: Path) -> object:
    content = read_at_most(path, 4, "a file of measurements")
    try:
        return yaml.safe_load(content)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UsageError(f"{path}: not valid YAML" + (f", at line {mark.line + 1}" if mark else "")) from None


def read_entries(path: Path) -> list[Entry]:
    """Blackhole's entries, in the file's order."""
    document = _load(path)
    for name in ("transaction_sizes", "entries"):
        if not isinstance(document, dict) or not isinstance(document.get(name), list):
            raise UsageError(f"{path}: not Tenstorrent's noc_latencies.yaml, as it has no list of {name}")
    assert isinstance(document, dict)
    sizes = document["transaction_sizes"]
    are_legal = all(type(size) is int and size in range(64, LARGEST_SIZE + 1, 64) for size in sizes)
    if not sizes or not are_legal or any(a >= b for a, b in pairwise(sizes)):
        raise UsageError(f"{path}: transaction_sizes must be rising multiples of 64, up to {LARGEST_SIZE:,}")
    entries = []
    for number, item in enumerate(document["entries"], start=1):
        try:
            entry = _entry(item, sizes)
        except ValueError as error:
            raise UsageError(f"{path}: entry {number}: {error}") from None
        if entry:
            entries.append(entry)
    if not entries:
        raise UsageError(f"{path}: no entry is Blackhole's (arch: {_BLACKHOLE})")
    return entries
