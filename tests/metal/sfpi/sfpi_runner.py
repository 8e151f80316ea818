"""Runs pieces of SFPI on two tiles of words."""

from pathlib import Path

import numpy as np

from dojix.sim import metal

KERNEL = Path(__file__).parents[2] / "fixtures/metal/sfpi/runner.cpp"
CORE = (0, 0)
ARGUMENT = 3
"""The run-time scalar `k`."""

_FUNCTION = """
[[gnu::noinline]] void function_{number}(uint32_t k) {{
  _llk_math_eltwise_unary_sfpu_params_([&] {{
    _Pragma("{unroll}") for (int row = 0; row < 8; row++) {{
      vUInt u = dst_reg[0], v = dst_reg[32];
      vInt i = as<vInt>(u), j = as<vInt>(v);
      vFloat x = as<vFloat>(u), y = as<vFloat>(v);
      dst_reg[64] = as<vUInt>([&] [[gnu::always_inline]] {{ {body} }}());
      dst_reg++;
    }}
  }}, 0);
}}
"""


def run_bodies(device, folder, bodies, first, second, *, before="", unrolled=True, on_pack=False):
    """The words that each body returns. It has the operands as u and v, as i and j, and as x and y."""
    unroll = "unroll" if unrolled else "nounroll"
    functions = [_FUNCTION.format(number=n, body=body, unroll=unroll) for n, body in enumerate(bodies)]
    cases = "".join(f"case {n}: return function_{n}(k);\n" for n in range(len(bodies)))
    (folder / "functions.h").write_text(
        f"#define FUNCTIONS {len(bodies)}\n#define ON_MATH(call) {'' if on_pack else 'call'}\n"
        f"#define ON_PACK(call) {'call' if on_pack else ''}\n#ifdef TRISC_{'PACK' if on_pack else 'MATH'}\n"
        f"using namespace sfpi;\n{before}\n{''.join(functions)}\n"
        f"void run(uint32_t n, uint32_t k) {{ switch (n) {{\n{cases}}} }}\n#endif\n"
    )
    operands = device.tensor(np.stack([first, second]).view(np.uint32), "uint32", memory="l1")
    results = device.empty((len(bodies), 32, 32), "uint32", memory="l1")
    program = metal.Program()
    program.circular_buffer(CORE, 0, tensor=operands, filled=True)
    program.circular_buffer(CORE, 16, tensor=results)
    program.compute(KERNEL, CORE, includes=[folder], runtime_args=[ARGUMENT], fp32_dest_acc_en=True)
    try:
        assert not device.run(program, max_cycles=2_000_000).warnings
        return results.numpy().astype(np.uint32)
    finally:
        operands.free()
        results.free()
