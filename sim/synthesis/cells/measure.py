"""A design's area and clock, both from one mapped netlist."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from ...tools.process import in_parallel
from ...verilog.emit import Design
from ..black_boxes import is_black_box, memory_bits
from . import front_end, timing
from .library import Library
from .mapping import map_module


@dataclass(frozen=True)
class Share:
    """What all the instances of one module take, apart from the modules inside them that have a share."""

    module: str
    instances: int
    logic_um2: float
    registers_um2: float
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


def measure(design: Design, library: Library) -> Report:
    timing.find_opensta()
    top = design.top.name
    netlists = front_end.netlists(design, library)
    instances = Counter([top])
    for name in reversed(netlists):
        for cell in netlists[name].cells if instances[name] else ():
            if cell.kind in netlists:
                instances[cell.kind] += instances[name]

    largest_first = sorted(instances, key=lambda name: -len(netlists[name].gates))
    map_one = partial(map_module, netlists=netlists, library=library)
    mapped = dict(zip(largest_first, in_parallel(map_one, largest_first), strict=True))
    shares = []
    for name, count in instances.items():
        module = design.modules[name]
        label = name.removeprefix(f"{top}_")
        if is_black_box(module):
            shares.append(Share(label, count, 0, 0, count * memory_bits(module)))
        else:
            shares.append(
                Share(label, count, count * mapped[name].logic_area, count * mapped[name].register_area, 0)
            )
    shares.sort(key=lambda share: (-share.area_um2, -share.memory_bits))
    verilog = "".join(mapped[name].verilog for name in netlists if name in mapped)
    return Report(shares, timing.slowest_paths(top, verilog, netlists, library))
