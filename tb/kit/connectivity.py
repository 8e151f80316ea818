"""Connectivity checking: holds the pins of a `Shell` to a table of what drives each, under random inputs."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .pins import Pins, sparse_or_dense
from .rig import Rig

Values = Mapping[str, int]
"""Every port's value in one cycle."""
Rule = Callable[[Values], int]


class Connectivity:
    """A table of rules, one for each output. Fill it, and then `check` it."""

    def __init__(self, rig: Rig[Any]) -> None:
        self._rig = rig
        self._ports = {port.name: port for port in rig.ports if port.name != "clk"}
        self._rules: dict[str, Rule] = {}
        self._before: Values = {}
        self._updates: list[Callable[[Values], None]] = []
        for name in self.matching(r".*__rst"):
            self.wire(name, "rst")

    def matching(self, pattern: str) -> list[str]:
        return [name for name in self._ports if re.fullmatch(pattern, name)]

    def fields(self, interface: str) -> list[str]:
        """What follows `interface` in the names of its ports: `_valid` and the like, or nothing."""
        names = [interface] if interface in self._ports else self.matching(rf"{interface}_.*")
        assert names, f"there is no {interface}"
        return [name.removeprefix(interface) for name in names]

    def derive(self, output: str, rule: Rule) -> None:
        """Replaces any earlier rule. What it gives is cut to the port's width."""
        assert self._ports[output].output, f"{output} is an input"
        self._rules[output] = rule

    def register(self, output: str, rule: Rule, *, reset: int = 0) -> None:
        """As `derive`, but from the values of the cycle before."""
        self.derive(output, lambda _: reset if self._before["rst"] else rule(self._before))

    def after_each_cycle(self, update: Callable[[Values], None]) -> None:
        """For a rule that keeps state of its own."""
        self._updates.append(update)

    def tie(self, output: str, value: int) -> None:
        self.derive(output, lambda _: value)

    def wire(self, one: str, other: str) -> None:
        """Joins each port of the interface `one` to the same port of `other`, whichever way it goes."""
        for field in self.fields(one):
            sink, source = one + field, other + field
            if not self._ports[sink].output:
                sink, source = source, sink
            self.derive(sink, lambda values, source=source: values[source])

    def conjoin(self, output: str, inputs: Iterable[str]) -> None:
        names = list(inputs)
        self.derive(output, lambda values: all(values[name] for name in names))

    async def check(
        self, cycles: int, *, others: str = "", bias: Callable[[dict[str, int]], None] = lambda inputs: None
    ) -> None:
        """Every output needs a rule, unless it matches `others`. `bias` may change each cycle's inputs."""
        rig = self._rig
        random = rig.new_random()
        unruled = [name for name in rig.outputs if name not in self._rules and not re.fullmatch(others, name)]
        assert not unruled, f"nothing says what drives {', '.join(unruled)}"
        widths = {name: port.width for name, port in self._ports.items() if not port.output}
        flags = [name for name, width in widths.items() if width == 1]
        pins = Pins(rig, "")
        self._before = {"rst": 1}
        for _ in range(cycles):
            inputs = {name: sparse_or_dense(random, width) for name, width in widths.items()}
            together = sparse_or_dense(random, len(flags))
            inputs |= {name: together >> place & 1 for place, name in enumerate(flags)}
            inputs["rst"] = int(random.random() < 0.02)
            bias(inputs)
            pins.write(**inputs)
            await rig.step()
            values = inputs | {name: rig.read(name) for name in rig.outputs}
            for name, rule in self._rules.items():
                wanted = rule(values) % (1 << self._ports[name].width)
                assert values[name] == wanted, f"{name} is {values[name]:#x}, not {wanted:#x}"
            self._before = values
            for update in self._updates:
                update(values)
