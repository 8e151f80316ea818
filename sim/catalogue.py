"""The blocks. Every verb of the command, and the tests, read this list: a new block is one entry."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module

from amaranth.lib import wiring

from ..hw.config import Config, ConvertConfig, MatmulConfig, MeshConfig, RouterConfig, SramConfig, spell
from .engine.emit import Design, emit
from .errors import unknown


@dataclass(frozen=True)
class Block:
    name: str
    summary: str
    config: type[Config]
    path: str
    """Its module below `hw`, and its testbench's below `tb`, which holds `REGRESSION` too."""
    component: str
    """Its class, which takes the configuration."""

    def build(self, config: Config) -> wiring.Component:
        return getattr(import_module(f"..hw.{self.path}", __package__), self.component)(config)

    def design(self, config: Config, prefix: str = "dojix") -> Design:
        parameters = {key: spell(value) for key, value in asdict(config).items()}
        return emit(self.build(config), f"{prefix}_{self.name}", parameters)


BLOCKS: Mapping[str, Block] = {
    block.name: block
    for block in (
        Block("convert", "FP32 to and from six narrow formats", ConvertConfig, "numeric.convert", "Convert"),
        Block("matmul", "BF16 and CFloat8 matrix engine", MatmulConfig, "numeric.matmul", "Matmul"),
        Block("sram", "Banked multi-port SRAM with atomics and ECC", SramConfig, "common.sram", "Sram"),
        Block("router", "Five-port mesh router with multicast", RouterConfig, "noc.router", "Router"),
        Block("mesh", "Routers in rows and columns", MeshConfig, "noc.mesh", "Mesh"),
    )
}


def select(names: Sequence[str]) -> list[Block]:
    """The named blocks, or every block if there are no names."""
    for name in names:
        if name not in BLOCKS:
            raise unknown("block", name, BLOCKS)
    return [BLOCKS[name] for name in dict.fromkeys(names or BLOCKS)]
