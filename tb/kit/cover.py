"""Functional cover points: conditions on a block's ports that its regression must meet in some cycle.

A condition is a list of terms. `port` holds if that port is not zero, `!port` if it is, and `port=VALUE` if
it has that number or that label of its enum.
"""

from collections.abc import Callable, Mapping, Sequence

from ...sim.verilog.ports import Port

Term = tuple[str, int, bool]
"""A port, a value, and whether the port must equal it."""


def _parse(term: str, ports: Mapping[str, Port]) -> Term | None:
    name, _, value = term.removeprefix("!").partition("=")
    if name not in ports:
        return None
    codes = {label: code for code, label in ports[name].labels.items()}
    if value.isidentifier() and value not in codes:
        return None
    return name, codes[value] if value in codes else int(value or 0), bool(value) or term[0] == "!"


class CoverPoints:
    """Watches those of `points` whose ports and labels the design has."""

    def __init__(self, points: Mapping[str, str], ports: Sequence[Port], read: Callable[[str], int]) -> None:
        by_name = {port.name: port for port in ports}
        parsed = {name: [_parse(term, by_name) for term in text.split()] for name, text in points.items()}
        self._open = {name: list(filter(None, terms)) for name, terms in parsed.items() if all(terms)}
        self._read = read
        self.hit: list[str] = []

    def sample(self) -> None:
        for name, terms in list(self._open.items()):
            if all((self._read(port) == value) == equal for port, value, equal in terms):
                self.hit.append(name)
                del self._open[name]
