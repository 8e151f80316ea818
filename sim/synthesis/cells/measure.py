"""A design's area and clock, both from one mapped netlist."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from ...tools.process import in_parallel
from ...verilog.emit import Design
from ..black_boxes import is_black_box, memory_bits
from . import front_end, timing
from .library import Library
from .mapping import Mapped, map_module
from .netlist import Netlist


@dataclass(frozen=True)
class Share:
    """What all the instances of one module take, without the modules inside it that have a share too."""

    module: str
    instances: int
    logic_um2: float
    registers_um2: float
    """Flip-flops and clock gates."""
    memory_bits: int

    @property
    def area_um2(self) -> float:
        return self.logic_um2 + self.registers_um2


@dataclass(frozen=True)
class Report:
    shares: list[Share]
    """The largest first."""
    paths: list[timing.TimingPath]
    """The slowest first."""

    @property
    def area_um2(self) -> float:
        return sum(share.area_um2 for share in self.shares)

    @property
    def memory_bits(self) -> int:
        return sum(share.memory_bits for share in self.shares)

    @property
    def fmax_mhz(self) -> float:
        return 1e6 / self.paths[0].picoseconds


@dataclass(frozen=True)
class MappedDesign:
    """A design in cells. A module that was ungrouped everywhere is in none of `instances` and `modules`."""

    design: Design
    netlists: Mapping[str, Netlist]
    instances: Counter[str]
    modules: Mapping[str, Mapped]

    @property
    def verilog(self) -> str:
        return "".join(self.modules[name].verilog for name in self.netlists if name in self.modules)

    def share(self, name: str) -> Share:
        module = self.design.modules[name]
        label = name.removeprefix(f"{self.design.top.name}_")
        count = self.instances[name]
        if is_black_box(module):  # Its cells are only there to be timed.
            return Share(label, count, 0, 0, count * memory_bits(module))
        mapped = self.modules[name]
        return Share(label, count, count * mapped.logic_area, count * mapped.register_area, 0)


def map_design(design: Design, library: Library) -> MappedDesign:
    """Maps each module once, however many instances it has."""
    netlists = front_end.netlists(design, library)
    instances = Counter([design.top.name])
    for name in reversed(netlists):
        if name in instances:
            for cell in netlists[name].cells:
                if cell.kind in netlists:
                    instances[cell.kind] += instances[name]

    largest_first = sorted(instances, key=lambda name: -len(netlists[name].gates))
    mapped = in_parallel(partial(map_module, netlists=netlists, library=library), largest_first)
    return MappedDesign(design, netlists, instances, dict(zip(largest_first, mapped, strict=True)))


def measure(design: Design, library: Library, sample: Design | None = None) -> Report:
    """Measures `design`. If a `sample` is given, for an array too large to time, that is timed instead."""
    timing.find_opensta()
    mapped = map_design(design, library)
    shares = sorted(map(mapped.share, mapped.instances), key=lambda each: (-each.area_um2, -each.memory_bits))
    timed = map_design(sample, library) if sample else mapped
    return Report(shares, timing.slowest_paths(timed.design.top.name, timed.verilog, timed.netlists, library))
