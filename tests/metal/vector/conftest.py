import re
from pathlib import Path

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

    def apply(calls, *operands, format="float32", wide=True, header=HEADER, device=device):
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
            compile_args=[len(calls), len(operands), len(operands[0])],
            fp32_dest_acc_en=wide,
        )
        try:
            assert not device.run(program, max_cycles=1_000_000).warnings
            return dict(zip(calls, tensors[16].numpy(), strict=True))
        finally:
            for tensor in tensors.values():
                tensor.free()

    return apply
