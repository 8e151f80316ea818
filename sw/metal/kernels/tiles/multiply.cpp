// Sums the products of `depth` pairs of tiles into each output tile.
#include "api/compute/matmul.h"

void kernel_main() {
    constexpr auto cb_a = tt::CBIndex::c_0, cb_b = tt::CBIndex::c_1, cb_out = tt::CBIndex::c_16;
    constexpr uint32_t depth = get_named_compile_time_arg_val("depth");
    const uint32_t count = get_arg_val<uint32_t>(0);

    mm_init(cb_a, cb_b, cb_out);
    for (uint32_t tile = 0; tile < count; tile++) {
        tile_regs_acquire();
        for (uint32_t k = 0; k < depth; k++) {
            cb_wait_front(cb_a, 1);
            cb_wait_front(cb_b, 1);
            matmul_tiles(cb_a, cb_b, 0, 0, 0);
            cb_pop_front(cb_a, 1);
            cb_pop_front(cb_b, 1);
        }
        tile_regs_commit();

        cb_reserve_back(cb_out, 1);
        tile_regs_wait();
        pack_tile(0, cb_out);
        tile_regs_release();
        cb_push_back(cb_out, 1);
    }
}
