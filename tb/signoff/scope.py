"""Says which modules of a test design a block's coverage and mutation figures are about.

A node, a core, a die and a grid are mostly other blocks, which have figures of their own. Counting those
again would hide what only the larger block has: the D1's DMA engine, semaphores and control registers, or
the glue between a Tensix core's processors and its units.
"""

from collections.abc import Mapping

from ...hw.common.sram.top import Sram
from ...hw.d1.bridge.top import Bridge
from ...hw.d1.node import Node
from ...hw.d1.scalar.top import ScalarCore
from ...hw.d1.vector.top import VectorCore
from ...hw.noc.link.bridge import LinkBridge
from ...hw.noc.router.top import Router
from ...hw.numeric.matmul import Matmul
from ...hw.tensix.circular_buffer.top import CircularBuffers
from ...hw.tensix.core.top import TensixCore
from ...hw.tensix.dram.top import DramNode
from ...hw.tensix.math.top import TileMath
from ...hw.tensix.noc.top import TensixNoc
from ...hw.tensix.pack.top import Packer
from ...hw.tensix.riscv.top import TensixRiscv
from ...hw.tensix.sfpu.top import Sfpu
from ...hw.tensix.torus.router import TorusRouter
from ...hw.tensix.unpack.top import Unpacker
from ...sim.verilog.emit import Design, Module, class_path

SIGNED_OFF_APART: Mapping[str, tuple[type, ...]] = {
    "d1_node": (ScalarCore, VectorCore, Sram, Router, Bridge),
    "matmul_axi": (Matmul,),
    "d1_dram": (Router,),
    "d1_die": (Node, LinkBridge),
    "tensix_math": (Sfpu,),
    "tensix_core": (TensixNoc, CircularBuffers, Unpacker, TileMath, Packer, TensixRiscv),
    "tensix_grid": (TensixCore, DramNode, TorusRouter),
}
"""For each block that is made of others, the components in its test designs that belong to those others."""


def own_modules(block: str, design: Design) -> list[Module]:
    """Those with an instance that is not inside a component that is signed off apart.

    A testbench's wrapper round such a block is left out too, as no user gets it.
    """
    apart = {class_path(component) for component in SIGNED_OFF_APART.get(block, ())}
    reached = [design.top]
    for module in reached:
        children = (design.modules[name] for name in dict.fromkeys(module.children.values()))
        reached += [child for child in children if child.component not in apart and child not in reached]
    return [module for module in reached if not (apart and module.component.startswith("dojix.tb."))]
