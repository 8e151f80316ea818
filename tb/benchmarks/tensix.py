"""Metalium kernels on the Tensix core: how busy they keep the matrix unit, and how long a run takes."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...hw.tensix.tiles import TILE
from ...sim import metal
from ...sim.golden import metal as golden
from ...sim.metal import matmul
from ...sim.tools.errors import ToolError

L1_SIZE, DRAM_SIZE, NAIVE_SIZE = 384, 512, 640
PRODUCT_CYCLES = {"LoFi": 16, "HiFi2": 32, "HiFi4": 64}
"""Blackhole's."""
HANDED_WORDS = 20_000
HALF = 0x3F000000
UNARY = ("exp", "log", "recip", "sqrt", "rsqrt", "relu", "sigmoid", "tanh", "silu", "sin", "abs", "negative")
VECTOR_CALLS = {
    **{name: f"{name}_tile(0)" for name in UNARY},
    "exp_approx": "exp_tile<true>(0)",
    "gelu": "gelu_tile<false>(0)",
    "gelu_approx": "gelu_tile<true>(0)",
    "tanh_approx": "tanh_tile<true>(0)",
    **{f"{name}_unary": f"{name}_unary_tile(0, {HALF})" for name in ("add", "mul")},
    **{f"{name}_binary": f"{name}_binary_tile(0, 1, 0)" for name in ("add", "mul", "div")},
}
WIDE_TOO = ("exp", "log", "recip", "rsqrt", "gelu")
WIDE_CALLS = {
    **{name: f"{name}_tile(0, 1, 2)" for name in ("add_int", "mul_int", "div_int32_floor", "gcd")},
    "cumsum": "cumsum_tile(0)",
    "rand": f"rand_tile(0, 0, {HALF})",
}


def multiply(
    device: metal.Device,
    size: int,
    program: Callable[..., metal.Program],
    format: str = "bfloat16",
    fidelity: str = "HiFi4",
    **placement: Any,
) -> tuple[metal.Run, float]:
    """The run of a product of random matrices, and the seconds from numpy to numpy."""
    x, y = np.random.default_rng(size).standard_normal((2, size, size), np.float32)
    start = time.perf_counter()
    a, b, out = (device.tensor(z, format, **placement) for z in (x, y, np.zeros_like(x)))
    run = device.run(program(a, b, out, math_fidelity=fidelity), strict=True)
    product = out.numpy()
    seconds = time.perf_counter() - start
    # The model is slower than the RTL, so it checks one row of each tile, at each place in turn.
    rows = [top + top // TILE % TILE for top in range(0, size, TILE)]
    wide = program is not matmul.tile_at_a_time
    exact = golden.matmul(a.numpy()[rows], b.numpy(), wide=wide, fidelity=fidelity)
    if not np.array_equal(product[rows], golden.packed(exact, format)):
        raise ToolError(f"the {fidelity} product of size {size} differs from the golden model's")
    for tensor in (a, b, out):
        tensor.free()
    return run, seconds


def utilisation(size: int, cores: int, cycles: int, fidelity: str = "HiFi4") -> float:
    return (size // TILE) ** 3 * PRODUCT_CYCLES[fidelity] / (cores * cycles)


def cycles_per_repeat(
    device: metal.Device, program: metal.Program, kernel: metal.Kernel, few: int, many: int
) -> float:
    """For a kernel whose argument is a count. The difference of two runs leaves the start and the end out."""
    cycles = {}
    for times in (few, many):
        kernel.set_runtime_args({"times": times})
        cycles[times] = device.run(program).cycles
    return (cycles[many] - cycles[few]) / (many - few)


def vector_cycles(device: metal.Device, call: str, *, wide: bool = False, init: str = "") -> float:
    """For a tile that stays in Dst."""
    program = metal.Program()
    function = call.partition("(")[0]
    if "_unary_" in function:
        function = "binop_with_scalar_tile"
    init = init or function.replace("_tile", "_tile_init")
    kernel = program.compute(
        matmul.KERNELS / "repeat.cpp",
        device.cores,
        buffers={"tiles": program.circular_buffer(device.cores, pages=1)},
        defines={"INIT": f"{init}()", "CALL": call},
        fp32_dest_acc_en=wide,
    )
    return cycles_per_repeat(device, program, kernel, few=4, many=36)


def vector_functions() -> dict[str, float]:
    with metal.Device((1, 1)) as device:
        cycles = {name: vector_cycles(device, call) for name, call in VECTOR_CALLS.items()}
        cycles |= {f"{name}_fp32": vector_cycles(device, VECTOR_CALLS[name], wide=True) for name in WIDE_TOO}
        cycles |= {name: vector_cycles(device, call, wide=True) for name, call in WIDE_CALLS.items()}
        sort = vector_cycles(device, "topk_local_sort(0, 0, 5)", init="topk_tile_init")
        cycles["topk_local_sort"] = sort / 2  # It sorts two tiles.
    return {f"tensix_{name}_cycles_per_tile": each for name, each in cycles.items()}


def l1_accumulation_cycles(device: metal.Device) -> float:
    """For the packer to add a BF16 tile of random values to one in L1."""
    values = np.random.default_rng(0).standard_normal((TILE, TILE), np.float32)
    addend, total = (device.tensor(values, "bfloat16", memory="l1") for _ in range(2))
    program = metal.Program()
    program.circular_buffer(device.cores, matmul.CB_A, tensor=addend, filled=True)
    program.circular_buffer(device.cores, matmul.CB_OUT, tensor=total)
    kernel = program.compute(
        matmul.KERNELS / "accumulate.cpp", device.cores, buffers={"in": matmul.CB_A, "out": matmul.CB_OUT}
    )
    return cycles_per_repeat(device, program, kernel, few=4, many=36)


def hand_over_words(device: metal.Device) -> metal.Run:
    program = metal.Program()
    words = program.circular_buffer(device.cores, pages=32, format="uint32", page_size=16)
    for add, is_producer in ((program.reader, 1), (program.writer, 0)):
        add(
            matmul.KERNELS / "hand_over.cpp",
            device.cores,
            buffers={"words": words},
            named_args={"is_producer": is_producer},
            runtime_args={"times": HANDED_WORDS},
        )
    return device.run(program, strict=True)


def checks_share(run: metal.Run) -> float:
    return run.check_seconds / run.seconds


def measure(folder: Path) -> dict[str, float]:
    with metal.Device((1, 1)) as device:
        in_l1 = partial(
            multiply, device, L1_SIZE, matmul.resident, sharding=metal.Sharding("height", device.cores)
        )
        l1, _ = in_l1()
        hifi2, _ = in_l1("bfloat16", "HiFi2")
        lofi, _ = in_l1("bfp8", "LoFi")
        lofi_bf16, _ = in_l1("bfloat16", "LoFi")
    with metal.Device((2, 2)) as device:
        dram, _ = multiply(device, DRAM_SIZE, partial(matmul.multicast, device))
    with metal.Device((1, 1)) as device:
        naive, seconds = multiply(device, NAIVE_SIZE, matmul.tile_at_a_time)
        accumulation = l1_accumulation_cycles(device)
        words = hand_over_words(device)
    return {
        "tensix_l1_utilisation": utilisation(L1_SIZE, 1, l1.cycles),
        "tensix_hifi2_utilisation": utilisation(L1_SIZE, 1, hifi2.cycles, "HiFi2"),
        "tensix_lofi_utilisation": utilisation(L1_SIZE, 1, lofi.cycles, "LoFi"),
        "tensix_lofi_bf16_utilisation": utilisation(L1_SIZE, 1, lofi_bf16.cycles, "LoFi"),
        "tensix_dram_utilisation": utilisation(DRAM_SIZE, 4, dram.cycles),
        "tensix_naive_640_utilisation": utilisation(NAIVE_SIZE, 1, naive.cycles),
        "tensix_naive_640_seconds": seconds,
        "tensix_matmul_checks_share": max(map(checks_share, (l1, dram, naive))),
        "tensix_small_pages_checks_share": checks_share(words),
        "tensix_l1_accumulation_cycles": accumulation,
        **vector_functions(),
    }
