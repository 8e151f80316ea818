import re
from pathlib import Path

import numpy as np
import pytest

from dojix.sim import metal

KERNEL = Path(__file__).parents[2] / "fixtures/metal/compute/vector.cpp"
HEADER = "api/compute/compute_kernel_api.h"
CORE = (0, 0)


def with_init(call):
    """Puts the first function's init before a call that has none, with the same template arguments."""
    name, arguments = re.match(r"(\w*)(<.*?>)?", call).groups("")
    return call if "_init" in call else f"{name}_init{arguments}(); {call}"


@pytest.fixture(scope="module")
def device(metal_device):
    return metal_device()


@pytest.fixture
def apply(device, tmp_path):
    """Runs each call on the operands, which it finds from Dst tile 0 on, and gives what it left in tile 0."""

    def apply(
        calls, *operands, format="float32", wide=True, header=HEADER, device=device, on_pack=False, **options
    ):
        cases = "\n".join(f"case {number}: {with_init(call)}; break;" for number, call in enumerate(calls))
        source = tmp_path / "calls.h"
        source.write_text(
            f'#include "{header}"\nALWI void call(uint32_t n) {{ switch (n) {{\n{cases}\n}} }}\n'
        )
        tensors = {n: device.tensor(x, format, memory="l1") for n, x in enumerate(operands)}
        tensors[16] = device.empty((len(calls), *operands[0].shape), format, memory="l1")
        program = metal.Program()
        for index, tensor in tensors.items():
            program.circular_buffer(CORE, index, tensor=tensor, filled=index < 16)
        program.compute(
            KERNEL,
            CORE,
            includes=[tmp_path],
            compile_args=[len(calls), len(operands), len(operands[0]), int(on_pack)],
            fp32_dest_acc_en=wide,
            unpack_to_dest_mode=["UnpackToDestFp32" if wide and format == "float32" else "Default"]
            * len(operands),
            **options,
        )
        try:
            assert not device.run(program, max_cycles=5_000_000).warnings
            return dict(zip(calls, tensors[16].numpy(), strict=True))
        finally:
            for tensor in tensors.values():
                tensor.free()

    return apply


@pytest.fixture
def in_dst(device, tmp_path):
    """Runs each call on four tiles, each in its own format, and gives what it left in all four."""

    def in_dst(calls, tiles, formats=("float32",) * 4, wide=True, device=device):
        cases = "\n".join(f"case {number}: {{ {call}; break; }}" for number, call in enumerate(calls))
        (tmp_path / "calls.h").write_text(f"ALWI void call(uint32_t n) {{ switch (n) {{\n{cases}\n}} }}\n")
        given = [
            device.tensor(tile, format, memory="l1") for tile, format in zip(tiles, formats, strict=True)
        ]
        results = [device.empty((len(calls), 32, 32), format, memory="l1") for format in formats]
        program = metal.Program()
        for index, (tile, result) in enumerate(zip(given, results, strict=True)):
            program.circular_buffer(CORE, index, tensor=tile, filled=True)
            program.circular_buffer(CORE, 16 + index, tensor=result)
        program.compute(
            KERNEL.with_name("lanes.cpp"),
            CORE,
            includes=[tmp_path],
            compile_args=[len(calls)],
            fp32_dest_acc_en=wide,
            unpack_to_dest_mode=["UnpackToDestFp32" if each == "float32" else "Default" for each in formats],
        )
        try:
            assert not device.run(program, max_cycles=1_000_000).warnings
            return dict(zip(calls, zip(*(result.numpy() for result in results), strict=True), strict=True))
        finally:
            for tensor in (*given, *results):
                tensor.free()

    return in_dst


@pytest.fixture
def sweep(apply):
    """As `apply`, on more tiles than L1 would hold the results of."""

    def sweep(calls, *operands, wide, **options):
        step = 6
        parts = [
            apply(calls, *(x[first : first + step] for x in operands), wide=wide, **options)
            for first in range(0, len(operands[0]), step)
        ]
        return {call: np.concatenate([part[call] for part in parts]) for call in calls}

    return sweep
