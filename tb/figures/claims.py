"""The words of the README's headlines and the table of blocks. A name in braces is a measured figure."""

from typing import NamedTuple


class Headline(NamedTuple):
    subject: str
    result: str
    leaves_out: str


HEADLINES = (
    Headline(
        "MiniLM and ResNet-18 on 2×2 D1 nodes",
        "{d1_minilm_utilisation:.1%} and {d1_resnet18_utilisation:.1%} of peak",
        "Whole pretrained models in BF16, from DRAM to DRAM, on 128 tokens and on one image. "
        "The DRAM is modelled by bandwidth and latency alone",
    ),
    Headline(
        "A token of SmolLM2-135M on the same",
        "{d1_decode_roofline:.1%} of the DRAM's rate",
        "BF16 weights, after a prompt of 32 tokens, with one port of 64 bytes a cycle",
    ),
    Headline(
        "GEMM on a D1 node",
        "{gemm_256_utilisation:.1%} of peak",
        "256³ in BF16, from operands that the host has tiled and placed in SRAM. Loading them is not counted",
    ),
    Headline(
        "GEMM on a 354-node D1 die",
        "{die_utilisation:.1%} of peak",
        "The host has placed each piece of A and B on one node. Traffic between nodes is counted",
    ),
    Headline(
        "The D1's scalar core",
        "{scalar_ipc_4_threads:.2f} instructions a cycle",
        "Four threads together, on eight small C programs of our own",
    ),
    Headline(
        "Matmul on 2×2 Tensix cores",
        "{tensix_dram_utilisation:.1%} of peak",
        "512³ in BF16 at HiFi4, from tiled operands in a DRAM that is modelled by bandwidth and latency "
        "alone. The NoC has the default latencies, which are shorter than a card's",
    ),
    Headline(
        "Tensix's NoC beside a Blackhole card's",
        "A median error of {blackhole_noc_median_error:.1%}",
        "The `blackhole` preset, on {blackhole_noc_cases:.0f} of Tenstorrent's measurements that it was not "
        "fitted to. Multicasts that compete for a path are left out",
    ),
    Headline(
        "The mesh router",
        "{uniform_8x8:.2f} flits per node per cycle",
        "Uniform traffic on 8×8, where the bisection allows 0.50",
    ),
)


class Summary(NamedTuple):
    chip: str
    description: str
    speed: str = ""


SUMMARIES = {
    "convert": Summary(
        "D1",
        "FP32 to and from BF16, FP16, CFloat8, SHP and UHP, with stochastic rounding",
        "A result a cycle in each lane",
    ),
    "matmul": Summary(
        "Both", "Four 8×8×4 units with FP32 accumulators", "{matmul_macs_per_cycle:.0f} of 256 MACs a cycle"
    ),
    "matmul_axi": Summary(
        "Any",
        "The matrix engine as an AXI4 peripheral, with a C driver",
        "GEMM from memory to memory at {matmul_axi_256_utilisation:.1%} of peak",
    ),
    "sram": Summary(
        "Both",
        "Banked scratchpad with atomics and ECC",
        "{sram_random:.1f} random accesses a cycle on 5 ports",
    ),
    "router": Summary("D1", "Five-port router with XY routing and multicast", "One cycle a hop"),
    "mesh": Summary("D1", "Routers in rows and columns", "{uniform_8x8:.2f} flits per node per cycle at 8×8"),
    "table_router": Summary("D1", "The router with fault-tolerant, table-based routing", "Two cycles a hop"),
    "link_bridge": Summary("D1", "The deep buffers of a link between dies"),
    "circular_buffer": Summary("Tensix", "64 circular buffers that report their misuse"),
    "tensix_noc": Summary(
        "Tensix", "A node's two NoCs and its L1", "{tensix_bytes_per_cycle_2k:.1f} of 64 bytes a cycle"
    ),
    "tensix_dram": Summary(
        "Tensix",
        "A DRAM bank on those NoCs, as an AXI4 master",
        "{tensix_dram_read_bytes_per_cycle:.1f} bytes a cycle from a bank of 47",
    ),
    "tensix_riscv": Summary("Tensix", "A pipelined RV32IM processor with its cache and private RAM"),
    "tensix_unpack": Summary(
        "Tensix", "Tiles from L1, with transpose and broadcast", "17 cycles a BFP8 tile"
    ),
    "tensix_math": Summary(
        "Tensix", "The matrix unit at four fidelities, with Src and Dst", "16 to 64 cycles a tile product"
    ),
    "tensix_sfpu": Summary(
        "Tensix", "Blackhole's vector unit: 32 lanes, with load macros", "An instruction a cycle"
    ),
    "tensix_pack": Summary("Tensix", "Tiles written or added to L1, in any format", "32 cycles a BF16 tile"),
    "tensix_core": Summary(
        "Tensix",
        "Five processors, the tile engine, the buffers, L1 and both NoCs",
        "Matmul from L1 at {tensix_l1_utilisation:.1%} of peak",
    ),
    "tensix_grid": Summary(
        "Tensix",
        "Up to 140 cores and 8 DRAM banks on the two tori",
        "Matmul from DRAM at {tensix_dram_utilisation:.0%} of peak on 2×2",
    ),
    "d1_scalar": Summary(
        "D1",
        "Four-thread, four-wide RV64IMA core on its SRAM",
        "IPC {scalar_ipc_4_threads:.2f} on four threads, {scalar_ipc_1_thread:.2f} on one",
    ),
    "d1_vector": Summary(
        "D1",
        "Two-thread SIMD and matrix pipeline on its SRAM",
        "{simd_flops_per_cycle:.1f} of 32 FP32 operations a cycle",
    ),
    "d1_node": Summary(
        "D1",
        "Both cores, SRAM, router, DMA, list parser and semaphores",
        "GEMM from tiled operands in SRAM at {gemm_256_utilisation:.1%} of peak",
    ),
    "d1_dram": Summary("D1", "A DRAM port at the edge of the mesh, as an AXI4 master", "64 bytes a cycle"),
    "d1_bridge": Summary("D1", "An AXI4 slave through which a host reaches any node", "64 bytes a cycle"),
    "d1_die": Summary(
        "D1",
        "18×20 nodes, of which 354 compute, and 76 link bridges",
        "GEMM from operands in SRAM at {die_utilisation:.0%} of peak",
    ),
}
