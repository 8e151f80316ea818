"""The presets: named sets of parameters, which `--preset` chooses among."""

from collections.abc import Mapping
from typing import Any

from .base import Config
from .common import ConvertConfig, MatmulAxiConfig, MatmulConfig, SramConfig
from .d1 import BridgeConfig, DieConfig, DramConfig, NodeConfig, ScalarConfig, VectorConfig
from .noc import LinkBridgeConfig, MeshConfig, RouterConfig, TableRouterConfig
from .tensix import (
    CircularBufferConfig,
    TensixCoreConfig,
    TensixDramConfig,
    TensixGridConfig,
    TensixMathConfig,
    TensixNocConfig,
    TensixRiscvConfig,
)

# The parts of the `tiny` preset that several blocks share.
_TINY_ROUTER = {"data_bytes": 4, "header_bits": 8, "slots": 4, "read_ports": 1}
_TINY_SCALAR = {
    "threads": 2,
    "issue_width": 2,
    "thread_width": 1,
    "decode_width": 2,
    "integer_units": 1,
    "address_units": 1,
    "icache_size": 1024,
    "btb_entries": 16,
    "fpga_registers": True,
    "sram_size": 64 * 1024,
    "sram_banks": 2,
}
_TINY_VECTOR = {
    "vector_threads": 1,
    "rows_per_cycle": 1,
    "sets": 2,
    "sram_size": 64 * 1024,
    "sram_banks": 2,
}
_TINY_TENSIX = {
    "icache_size": 512,
    "ram_size": 2048,
    "l1_size": 128 * 1024,
    "l1_banks": 2,
    "buffers": 32,
    "transfers": 2,
    "rows_per_cycle": 1,
}
_TINY_NETWORK = {"semaphores": 32, "transfers": 2, "read_ports": 1}
_TINY_NODE = _TINY_SCALAR | _TINY_VECTOR | _TINY_NETWORK
_TINY_TABLE = {"die_columns": 2, "die_rows": 2, "dies_across": 3, "dies_down": 3}

# docs/guides/blackhole.md says which of these are published, and which are fitted to a card's measurements.
_BLACKHOLE_RING = {"hop_cycles": 9, "pooled_links": False}
_BLACKHOLE_NOC = _BLACKHOLE_RING | {
    "endpoint_cycles": 26,
    "read_interval": 35,
    "write_interval": 22,
    "reserve_cycles": 16,
}
_BLACKHOLE_RISCV = {"load_cycles": 3}
_BLACKHOLE_CORE = _BLACKHOLE_NOC | _BLACKHOLE_RISCV

PRESETS: Mapping[str, Mapping[type[Config], Mapping[str, Any]]] = {
    "default": {},
    "d1": {
        SramConfig: {"ecc": True},
        ScalarConfig: {"ecc": True},
        VectorConfig: {"ecc": True},
        NodeConfig: {"ecc": True},
        DieConfig: {"ecc": True},
    },
    "blackhole": {
        MatmulConfig: {"rows_per_cycle": 4},
        SramConfig: {"size": 1536 * 1024},
        TensixNocConfig: _BLACKHOLE_NOC,
        TensixDramConfig: _BLACKHOLE_RING,
        TensixRiscvConfig: _BLACKHOLE_RISCV,
        TensixCoreConfig: _BLACKHOLE_CORE,
        TensixGridConfig: {
            **_BLACKHOLE_CORE,
            "columns": 14,
            "rows": 10,
            "dram_banks": 8,
            "floorplan": "blackhole",
        },
    },
    "tiny": {
        ConvertConfig: {"lanes": 1},
        MatmulConfig: {"units": 1, "rows_per_cycle": 1, "sets": 2},
        MatmulAxiConfig: {"units": 1, "rows_per_cycle": 1, "data_bytes": 4, "chunks": 2, "bursts": 8},
        SramConfig: {"size": 64 * 1024, "banks": 2, "ports": (64, 8)},
        RouterConfig: _TINY_ROUTER,
        MeshConfig: _TINY_ROUTER,
        TableRouterConfig: _TINY_ROUTER | _TINY_TABLE,
        LinkBridgeConfig: {"data_bytes": 4, "header_bits": 8, "slots": 4, "link_latency": 20},
        CircularBufferConfig: {"buffers": 4, "clients": 2, "l1_size": 64 * 1024, "transfers": 2},
        TensixNocConfig: {"l1_size": 64 * 1024, "l1_banks": 2, "l1_ports": (8,), "transfers": 2},
        TensixDramConfig: {"address_bits": 24, "bursts": 2},
        TensixRiscvConfig: {"icache_size": 512, "ram_size": 2048},
        TensixMathConfig: {"rows_per_cycle": 1, "queue": 2},
        TensixCoreConfig: _TINY_TENSIX,
        TensixGridConfig: _TINY_TENSIX
        | {"columns": 1, "rows": 1, "dram_banks": 1, "address_bits": 24, "bursts": 2},
        ScalarConfig: _TINY_SCALAR,
        VectorConfig: _TINY_VECTOR,
        NodeConfig: _TINY_NODE,
        DieConfig: _TINY_NODE | _TINY_TABLE | {"spares": 1, "link_latency": 20},
        DramConfig: {"jobs": 4, "lines": 8, "read_ports": 1},
        BridgeConfig: {
            "data_bytes": 4,
            "id_bits": 1,
            "column_bits": 2,
            "row_bits": 2,
            "beats": 4,
        },
    },
}
"""What each preset changes from the defaults, which are the published sizes."""
