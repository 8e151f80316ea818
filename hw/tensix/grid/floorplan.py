"""Where a grid's cores and DRAM banks stand on the tori. Declarations only."""

from dataclasses import dataclass
from math import ceil

from ...config import TensixGridConfig

Place = tuple[int, int]
"""(x, y)."""

_BLACKHOLE_COLUMNS = 17
_BLACKHOLE_ROWS = 12
_BLACKHOLE_CORE_XS = (*range(1, 8), *range(10, 17))
_BLACKHOLE_FIRST_CORE_Y = 2
_BLACKHOLE_BANKS = ((0, 11), (0, 2), (0, 9), (0, 5), (9, 11), (9, 3), (9, 8), (9, 6))
"""A card's bank has three places. These are the ones by which Metalium's kernels reach it on NoC 0."""


@dataclass(frozen=True)
class Floorplan:
    """Logical core (x, y) is at (`xs[x]`, `ys[y]`). A place with neither a core nor a bank is vacant."""

    columns: int
    """Of the tori, which have more places than there are cores."""
    rows: int
    xs: tuple[int, ...]
    """The columns that have cores."""
    ys: tuple[int, ...]
    """The rows that have cores."""
    banks: tuple[Place, ...]
    """The place of each DRAM bank."""

    @property
    def cores(self) -> dict[Place, Place]:
        """Each logical core's place, row by row."""
        return {(i, j): (x, y) for j, y in enumerate(self.ys) for i, x in enumerate(self.xs)}


def floorplan(config: TensixGridConfig) -> Floorplan:
    """`blackhole` is that chip's 17×12. In `compact`, the banks fill the columns to the west of the cores."""
    if config.floorplan == "blackhole":
        return Floorplan(
            columns=_BLACKHOLE_COLUMNS,
            rows=_BLACKHOLE_ROWS,
            xs=_BLACKHOLE_CORE_XS[: config.columns],
            ys=tuple(range(_BLACKHOLE_FIRST_CORE_Y, _BLACKHOLE_FIRST_CORE_Y + config.rows)),
            banks=_BLACKHOLE_BANKS[: config.dram_banks],
        )
    bank_columns = ceil(config.dram_banks / config.rows)
    return Floorplan(
        columns=bank_columns + config.columns,
        rows=config.rows,
        xs=tuple(range(bank_columns, bank_columns + config.columns)),
        ys=tuple(range(config.rows)),
        banks=tuple(divmod(bank, config.rows) for bank in range(config.dram_banks)),
    )
