"""How messages name cores."""

from ....hw.tensix.grid.floorplan import Place
from ...runtime.words import short_listing


def name_cores(*cores: Place) -> str:
    """As `(0,0) and (1,0)`."""
    return short_listing([f"({x},{y})" for x, y in cores])
