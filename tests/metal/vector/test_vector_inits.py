"""A vector function is named where a card would run it without what its init loads, and only there."""

import re
from functools import partial

import pytest

from dojix.sim import metal

pytestmark = pytest.mark.filterwarnings("ignore::dojix.sim.metal.DeviceWarning")

LOOSE_EXP = "exp_tile<true, false, InputClamping::None>(0)"
UNCLAMPED = f"exp_tile_init<true, 0x3F800000, InputClamping::None>(); {LOOSE_EXP}"
WHOLE_TILE = "exp_tile<true, false, InputClamping::None, 32>(0, VectorMode::None)"
SUM = "PoolType::SUM, DataFormat::Float32"
# Each statement gets a line. The rule is for the last, with a 16-bit Dst and then with a 32-bit one.
CASES = {
    "log_tile(0)": "NO NO",
    "exp_tile(0)": "NO -",
    "gelu_tile<false>(0)": "- NO",
    "add_binary_tile(0, 1, 0); relu_tile(0); fill_tile(0, 1); erf_tile(0); typecast_tile<5, 0>(0)": "- -",
    "recip_tile<true>(0); rsqrt_tile<true>(0)": "- -",
    "log_tile_init(); recip_tile(0)": "WRONG WRONG",
    "log_tile_init(); sqrt_tile(0)": "WRONG WRONG",
    "exp_tile_init(); exp_tile<true>(0)": "WRONG WRONG",
    "binary_max_tile_init(); binary_min_tile(0, 1, 0)": "WRONG WRONG",
    "gelu_tile_init<false>(); gelu_tile(0)": "WRONG WRONG",
    "exp_tile_init(); log_tile_init(); exp_tile(0)": "STALE -",
    "recip_tile_init(); square_tile_init(); recip_tile(0)": "STALE STALE",
    "recip_tile_init(); log_tile_init(); log_tile(0); recip_tile(0)": "- -",
    "sqrt_tile_init(); add_binary_tile_init(); rsqrt_tile(0)": "- -",
    "recip_tile_init(); sigmoid_tile(0); silu_tile(0); div_binary_tile(0, 1, 0)": "- -",
    "log1p_tile_init(); log_tile(0)": "- -",
    "exp_tile_init<true, false>(); exp_tile<true, false>(0)": "- -",
    "gelu_tile_init(); gelu_tile(0); abs_tile_init(); gelu_tile(1)": "- -",
    "gelu_tile_init(); abs_tile(0); gelu_tile(0)": "STALE STALE",
    "tanh_tile_init<true>(); log_tile_init(); tanh_tile<true>(0)": "STALE STALE",
    "log_tile_init(); clamp_tile(0, 0, 0); log_tile(0)": "STALE STALE",
    "log_tile_init(); hardtanh_tile(0, 0, 0); log_tile(0)": "- -",
    f"sfpu_reduce_init<{SUM}>(); recip_tile_init(); sfpu_reduce<{SUM}>(0)": "- STALE",
    f"{UNCLAMPED}; {LOOSE_EXP}": "- -",
    f"{UNCLAMPED}; mm_init_short(0, 0); {LOOSE_EXP}": "- -",
    f"{UNCLAMPED}; mm_init_short(0, 0); {WHOLE_TILE}": "STALE STALE",
    "recip_tile_init(); mm_init_short(0, 0); recip_tile(0)": "- -",
    "recip_tile_init(); reduce_block_max_row_init<1>(0); recip_tile(0)": "STALE STALE",
    "tan_tile_init(); sin_tile(0)": "WRONG WRONG",
    "atan_tile(0)": "NO NO",
    "sqrt_tile_init(); asin_tile(0); i0_tile(0)": "- -",
    "fmod_tile_init(0x3F800000, 0x3F800000); log_tile_init(); fmod_tile(0)": "STALE STALE",
    f"{UNCLAMPED}; relu_tile(0)": "STALE STALE",
    f"{UNCLAMPED}; relu_tile_init(); relu_tile(0)": "- -",
}


class Kernel:
    """One for many cases, among which its argument chooses."""

    def __init__(self, folder, cases):
        self.path, self.cases = folder / "inits.cpp", list(cases)
        headers = ("compute_kernel_api", "matmul", "reduce_custom")
        self.lines = [*(f'#include "api/compute/{name}.h"' for name in headers), "void kernel_main() {"]
        self.lines.append("compute_kernel_hw_startup(0, 0); acquire_dst(); switch (get_arg_val<int>(0)) {")
        for number, case in enumerate(cases):
            self.lines += [f"case {number}:", *(f"{statement};" for statement in case.split("; ")), "break;"]
        self.path.write_text("\n".join([*self.lines, "} release_dst(); }\n"]))

    def run(self, device, case, wide=False):
        """Gives the case's warnings, and the place of each of its statements."""
        number, program = self.cases.index(case), metal.Program()
        program.circular_buffer((0, 0), 0, 1, "bfloat16")
        program.compute(self.path, (0, 0), runtime_args=[number], fp32_dest_acc_en=wide)
        first = self.lines.index(f"case {number}:") + 2
        return device.run(program).warnings, [f"inits.cpp:{first + n}" for n in range(case.count(";") + 1)]


@pytest.fixture(scope="module")
def run_case(device, tmp_path_factory):
    return partial(Kernel(tmp_path_factory.mktemp("inits"), CASES).run, device)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_only_a_function_that_lacks_its_state_is_named(run_case, case, wide):
    rule = CASES[case].split()[wide]
    warnings, places = run_case(case, wide)
    found = [re.match(r"(\S+) .*\[(\w+)_VECTOR_INIT\]$", warning).groups() for warning in warnings]
    assert found == ([] if rule == "-" else [(places[-1], rule)])


def test_a_report_gives_the_other_lines_the_effect_and_the_remedy(run_case):
    (warning,), (own, other, use) = run_case("tanh_tile_init<true>(); log_tile_init(); tanh_tile<true>(0)")
    assert warning == (
        f"{use} on (0,0) runs tanh_tile after log_tile_init at {other} overwrote what tanh_tile_init at "
        f"{own} put in the vector unit's lookup table. A card would give wrong values: call "
        "tanh_tile_init<true>() before it [STALE_VECTOR_INIT]"
    )
    (warning,), (other, _) = run_case("log_tile_init(); sqrt_tile(0)")
    assert f"runs sqrt_tile without its init, on what log_tile_init at {other} left" in warning


def test_the_older_release_has_its_own_needs(metal_device, tmp_path):
    named = {"exp_tile(0)": 0, "log_tile_init(); recip_tile(0)": 0, "recip_tile<false>(0)": 1}
    device, kernel = metal_device(release="0.67"), Kernel(tmp_path, named)
    assert {case: len(kernel.run(device, case)[0]) for case in named} == named


def test_the_pack_processor_shares_the_constants_and_has_its_own_replay_buffer(device, tmp_path):
    handed = "tile_regs_commit(); tile_regs_wait()"
    unclamped, loose = UNCLAMPED.split("; ")[0], LOOSE_EXP.replace("exp", "exp_packthread")
    named = {
        f"{handed}; silu_tile_init_pack(); silu_tile_pack(0)": None,
        f"{handed}; silu_tile_pack(0)": "call silu_tile_init_pack() before it [NO_VECTOR_INIT]",
        f"silu_tile_init(); {handed}; silu_tile_pack(0)": None,
        f"{unclamped}; {handed}; {loose}": "replay buffer",
    }
    kernel = Kernel(tmp_path, named)
    for case, text in named.items():
        warnings = [each for each in kernel.run(device, case)[0] if "VECTOR_INIT" in each]
        assert [text in warning for warning in warnings] == [True] * bool(text), warnings
