// Multiplies each block of A, as it streams by, with every block of B. A block of the product stays in Dst.
#include "api/compute/matmul.h"

void kernel_main() {
    constexpr auto cb_a = tt::CBIndex::c_0, cb_b = tt::CBIndex::c_1, cb_out = tt::CBIndex::c_16;
    constexpr uint32_t depth = get_named_compile_time_arg_val("depth");
    constexpr uint32_t block_height = get_named_compile_time_arg_val("block_height");
    constexpr uint32_t block_width = get_named_compile_time_arg_val("block_width");
    constexpr uint32_t a_tiles = block_height * depth, b_tiles = depth * block_width;
    constexpr uint32_t out_tiles = block_height * block_width;
    const uint32_t a_blocks = get_arg_val<uint32_t>(0), b_blocks = get_arg_val<uint32_t>(1);

    mm_block_init(cb_a, cb_b, cb_out, false, block_width, block_height, depth);
    for (uint32_t a = 0; a < a_blocks; a++) {
        cb_wait_front(cb_a, a_tiles);
        for (uint32_t b = 0; b < b_blocks; b++) {
            cb_wait_front(cb_b, (b + 1) * b_tiles);
            tile_regs_acquire();
            for (uint32_t k = 0; k < depth; k++) {
                matmul_block(cb_a, cb_b, k, b * b_tiles + k * block_width, 0, false, block_width, block_height, depth);
            }
            tile_regs_commit();

            cb_reserve_back(cb_out, out_tiles);
            tile_regs_wait();
            for (uint32_t tile = 0; tile < out_tiles; tile++) {
                pack_tile(tile, cb_out);
            }
            tile_regs_release();
            cb_push_back(cb_out, out_tiles);
        }
        cb_pop_front(cb_a, a_tiles);
    }
    cb_pop_front(cb_b, b_blocks * b_tiles);
}
