"""The words that describe a buffer to a kernel. `api/tensor/tensor_accessor_args.h` reads them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.arguments import as_name
from ...runtime.errors import DeviceError
from ..build.plan import AccessorField, AccessorFlags, Release

SHARDED = 1
IN_DRAM = 2
AT_RUN_TIME = {
    "rank": 4,
    "num_banks": 8,
    "tensor_shape": 16,
    "shard_shape": 32,
    "bank_coords": 64,
    "page_size": 128,
}
"""The bits of the first word. Each of these moves a field to the common run-time arguments."""

_SIZED_BY = {"rank": ("tensor_shape", "shard_shape"), "num_banks": ("bank_coords",)}
"""If a length is not known at compile time, what has that length cannot be either."""


class AccessorArgs(NamedTuple):
    """What to append to a kernel's options of these names."""

    compile_args: list[int]
    common_runtime_args: list[int]


def sharded_fields(
    pages: Sequence[int], shard: Sequence[int], banks: Sequence[tuple[int, int]]
) -> dict[str, list[int]]:
    # Each bank's place takes half of a word.
    halves = [x << 8 | y for x, y in banks]
    return {
        "rank": [len(pages)],
        "num_banks": [len(banks)],
        "tensor_shape": list(pages),
        "shard_shape": list(shard),
        "bank_coords": np.array(halves + [0] * (len(halves) % 2), "<u2").view("<u4").tolist(),
    }


def accessor_args(
    release: Release, is_dram: bool, page_size: int, sharding: Mapping[str, list[int]], runtime: Sequence[str]
) -> AccessorArgs:
    """`sharding` is empty for an interleaved buffer. `runtime` names the fields to pass at run time."""
    fields = {"page_size": [page_size], **sharding} if release >= Release.V0_81 else sharding
    moved = {as_name("field", name, AT_RUN_TIME) for name in runtime}
    if "page_size" in moved and (sharding or "page_size" not in fields):
        raise DeviceError("page_size can be a run-time field only of an interleaved tensor, in release 0.81")
    moved |= {other for name in moved for other in _SIZED_BY.get(name, ())}
    # As in Metalium, an interleaved buffer ignores the fields that it does not have.
    moved &= fields.keys()
    flags = SHARDED * bool(sharding) | IN_DRAM * is_dram | sum(AT_RUN_TIME[name] for name in moved)
    constant = [word for name, words in fields.items() if name not in moved for word in words]
    common = [word for name, words in fields.items() if name in moved for word in words]
    if release < Release.V0_81:
        return AccessorArgs([flags, *constant], common)
    return AccessorArgs([AccessorFlags(flags), *map(AccessorField, constant)], common)
