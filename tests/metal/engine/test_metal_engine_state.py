"""Each mistake with the tile engine's state is named with both its lines, and its remedy silences it."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest

from dojix.sim import metal

KERNEL = Path(__file__).parents[2] / "fixtures/metal/compute/state.cpp"
CORE = (0, 0)
FORMATS = {0: "bfloat16", 1: "bfp8", 2: "bfloat16", 3: "float32", 16: "bfloat16", 17: "bfp8"}

# Each scene's rule, the mark of its other line, and more of its message.
MISTAKES = {
    "no_startup": ("NO_STARTUP", None, "Call compute_kernel_hw_startup first"),
    "no_startup_for_vector": ("NO_STARTUP", None, "Call compute_kernel_hw_startup first"),
    "init_before_startup": ("WRONG_INIT", "after_init", "ended the unpacker's setup.*Call transpose_init"),
    "product_before_startup": ("WRONG_INIT", "after_matmul_init", "ended the unpacker's.*Call matmul_init"),
    "reduction_before_startup": ("LATE_STARTUP", "early_reduce_init", "mask.*Call it before every init"),
    "late_startup": ("LATE_STARTUP", "work", "use reconfig_data_format"),
    "long_init_in_dst": ("LATE_STARTUP", "lost", "without that result.*before tile_regs_acquire"),
    "long_init_after_commit": ("LATE_STARTUP", "uncounted", "the other half.*before tile_regs_acquire"),
    "no_init": ("WRONG_INIT", None, "no init has set the math unit up.*Call add_init first"),
    "other_arithmetic": ("WRONG_INIT", "add_init", "runs mul_tiles.*for add_tiles.*Call mul_init first"),
    "stale_in_loop": ("WRONG_INIT", "copy_in_loop", "for copy_tile.*Call add_init first"),
    "stale_unpacker": ("WRONG_INIT", "rows_init", "the unpacker up, for add_tiles_bcast_rows"),
    "stale_math": ("WRONG_INIT", "dest_init", "the math unit up, for transpose_dest.*Call copy_init"),
    "copy_after_transpose": ("WRONG_INIT", "transpose_init", "runs copy_tile.*for transpose_tile"),
    "other_block_shape": ("WRONG_INIT", "tall_init", "rt_dim > ct_dim"),
    "other_reduction": ("WRONG_INIT", "reduce_rows", "of columns.*of rows.*Call reduce_init"),
    "sum_after_maximum": (
        "WRONG_INIT",
        "maximum_init",
        "the math unit up, for a reduce_tile<MAX> of columns",
    ),
    "other_element_size": ("WRONG_INIT", "wide_dest_init", "for transpose_dest<true>.*transpose_dest_init "),
    "product_after_exp_init": ("WRONG_INIT", "exp_init", "ended the math unit's setup.*Call matmul_init"),
    "row_too_short": ("WRONG_INIT", "narrow_init", "Call tilize_init with the matrix's width"),
    "plain_after_fast": ("WRONG_INIT", "fast_init", "for fast_tilize_block.*Call tilize_init first"),
    "copy_after_fast_untilize": ("WRONG_INIT", "fast_untilize_init", "for fast_untilize_block.*copy_init"),
    "reconfig_after_init": ("WRONG_INIT", "strides", "ended the packer's setup.*Call tilize_init first"),
    "no_remap": ("WRONG_INIT", "remap", "turned it off.*without _skip_remap"),
    "remap_skipped": ("WRONG_INIT", "skip", "skips it.*without _skip_remap"),
    "no_untilize_init": ("WRONG_INIT", "startup", "for pack_tile.*pack_untilize_dest_init first"),
    "adding_after_long_init": ("WRONG_INIT", "long_init", "v0.81.*Call pack_reconfig_l1_acc after the init"),
    "other_width": ("WRONG_INIT", "wide_init", "runs pack_untilize<1, 1>.*for pack_untilize<1, 2>"),
    "after_uninit": ("WRONG_INIT", "uninit", "Call tilize_init first"),
    "no_reduce_uninit": ("MISSING_UNINIT", "reduce_init", "all but row 0.*Call reduce_uninit"),
    "mask_over_a_neighbour": ("MISSING_UNINIT", "shared_mask", "Call reduce_uninit"),
    "no_tilize_uninit": ("MISSING_UNINIT", "tilize_init", "Call tilize_uninit first"),
    "no_fast_uninit": ("MISSING_UNINIT", "unended_fast_init", "Call fast_tilize_uninit first"),
    "no_block_max_uninit": ("MISSING_UNINIT", "block_init", "Call reduce_block_max_row_uninit first"),
    "no_pooling_uninit": ("MISSING_UNINIT", "pooling_init", "Call unpack_tilizeA_B_uninit first"),
    "no_untilize_uninit": ("MISSING_UNINIT", "untilize_init", "Call untilize_uninit first"),
    "tilize_after_untilize": ("MISSING_UNINIT", "first_layout", "Call untilize_uninit first"),
    "untilize_after_tilize": ("MISSING_UNINIT", "other_layout", "runs pack_untilize_block.*tilize_uninit"),
    "no_pack_untilize_uninit": ("MISSING_UNINIT", "pack_untilize_init", "Call pack_untilize_uninit first"),
    "unpack_format": ("WRONG_FORMAT", "startup", r"bfp8.*Src A to bfloat16.*reconfig_data_format_srca\(1\)"),
    "wrong_old_buffer": ("WRONG_FORMAT", "reconfig", "does nothing, because its old buffer, cb 2"),
    "matmul_order": ("WRONG_FORMAT", "startup", "SrcOrder::Reverse"),
    "row_sum_order": ("WRONG_FORMAT", "startup", "scaler through Src A"),
    "reuse_through_b": ("WRONG_FORMAT", "startup", r"reconfig_data_format_srcb\(0\)"),
    "broadcast_through_b": ("WRONG_FORMAT", "startup", r"reconfig_data_format_srcb\(0\)"),
    "pack_format": ("WRONG_FORMAT", "startup", r"packs into cb 17.*pack_reconfig_data_format\(17\)"),
    "no_acquire": ("MATH_WITHOUT_ACQUIRE", "committed", "call tile_regs_acquire"),
    "no_wait": ("PACK_WITHOUT_WAIT", "unawaited", "call tile_regs_wait"),
    "commit_twice": ("UNMATCHED_COMMIT", "first_commit", "call tile_regs_commit"),
    "release_twice": ("UNMATCHED_RELEASE", "first_release", "call tile_regs_release"),
    "past_the_half": ("DST_INDEX", "half", "after every 8 tiles, or set dst_full_sync_en"),
}


def line_with(word):
    (number,) = (n for n, line in enumerate(KERNEL.read_text().splitlines(), 1) if word in line.split())
    return number


@pytest.fixture(scope="module")
def play(metal_device):
    device = metal_device()
    tensors = {n: device.tensor(np.ones((4, 32, 32)), format, memory="l1") for n, format in FORMATS.items()}

    def play(scene, mended):
        program = metal.Program()
        for index, tensor in tensors.items():
            program.circular_buffer(CORE, index, tensor=tensor, filled=index < 16)
        program.compute(KERNEL, CORE, runtime_args=[line_with(f"SCENE({scene})"), int(mended)])
        with warnings.catch_warnings(action="ignore", category=metal.DeviceWarning):
            return device.run(program, max_cycles=100_000, tolerate="DST_INDEX").warnings

    return play


def test_every_scene_is_played():
    assert re.findall(r"  SCENE\((\w+)\)", KERNEL.read_text()) == list(MISTAKES)


@pytest.mark.parametrize("scene", MISTAKES)
def test_a_mistake_is_named_once_until_it_is_mended(play, scene):
    rule, other, pattern = MISTAKES[scene]
    (warning,) = play(scene, mended=False)
    assert warning.startswith(f"state.cpp:{line_with(f'@{scene}')} on (0,0) ")
    assert warning.endswith(f"[{rule}]")
    assert "a card" in warning
    assert re.search(pattern, warning)
    assert not other or re.search(rf"state\.cpp:{line_with(f'@{other}')}\b", warning)
    assert play(scene, mended=True) == []
