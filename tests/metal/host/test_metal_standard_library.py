"""What a kernel gets of the standard library, asked and unasked."""

import math

import numpy as np
import pytest

from dojix.sim import metal

CORE = (0, 0)
CONSTANTS = {
    **{"M_E": math.e, "M_LOG2E": math.log2(math.e), "M_LOG10E": math.log10(math.e)},
    **{"M_LN2": math.log(2), "M_LN10": math.log(10), "M_SQRT2": math.sqrt(2), "M_SQRT1_2": math.sqrt(0.5)},
    **{"M_PI": math.pi, "M_PI_2": math.pi / 2, "M_PI_4": math.pi / 4, "M_1_PI": 1 / math.pi},
    **{"M_2_PI": 2 / math.pi, "M_2_SQRTPI": 2 / math.sqrt(math.pi)},
}
OWN = "".join(f"constexpr double {name} = {value!r};\n" for name, value in CONSTANTS.items())


@pytest.mark.parametrize("head", [OWN, "#include <cmath>", "#include <math.h>"], ids=["own", "cmath", "math"])
def test_the_names_of_the_math_constants_are_free_until_a_kernel_includes_them(metal_device, tmp_path, head):
    stores = "".join(f"out[{n}] = {name};\n" for n, name in enumerate(CONSTANTS))
    source = tmp_path / "constants.cpp"
    source.write_text(f"{head}\nvoid kernel_main() {{\nauto out = (double*)get_write_ptr(0);\n{stores}}}\n")
    with metal_device() as device:
        out = device.empty((32, 32), "uint32", memory="l1")
        program = metal.Program()
        program.circular_buffer(CORE, 0, tensor=out)
        program.reader(source, CORE)
        device.run(program)
        got = device.read_l1(CORE, out.address, 8 * len(CONSTANTS), np.float64)
    assert got == pytest.approx(list(CONSTANTS.values()), rel=3e-16, abs=0)
