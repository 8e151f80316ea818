"""Where a grid's cores and DRAM banks stand on the tori. Declarations only."""

from dataclasses import dataclass

from ...config import TensixGridConfig

Place = tuple[int, int]

_BLACKHOLE_COLUMNS = (*range(1, 8), *range(10, 17))
_BLACKHOLE_BANKS = tuple((x, y) for x in (0, 9) for y in (0, 3, 6, 9))


@dataclass(frozen=True)
class Floorplan:
    """Logical core (x, y) is at (`xs[x]`, `ys[y]`). A place with neither a core nor a bank is vacant."""

    columns: int
    rows: int
    xs: tuple[int, ...]
    ys: tuple[int, ...]
    banks: tuple[Place, ...]

    @property
    def cores(self) -> dict[Place, Place]:
        """Each logical core's place, row by row."""
        return {(i, j): (x, y) for j, y in enumerate(self.ys) for i, x in enumerate(self.xs)}


def floorplan(config: TensixGridConfig) -> Floorplan:
    """`blackhole` is that chip's 17×12. In `compact`, the banks fill the columns to the west of the cores."""
    columns, rows, banks = config.columns, config.rows, config.dram_banks
    if config.floorplan == "blackhole":
        return Floorplan(
            17, 12, _BLACKHOLE_COLUMNS[:columns], tuple(range(2, 2 + rows)), _BLACKHOLE_BANKS[:banks]
        )
    west = -(-banks // rows)
    places = tuple(divmod(bank, rows) for bank in range(banks))
    return Floorplan(west + columns, rows, tuple(range(west, west + columns)), tuple(range(rows)), places)
