// Multiplies each block of A, as it streams by, with every block of B. A block of the product stays in Dst.
#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/matmul.h"
#include "api/dataflow/dataflow_buffer.h"
#include "experimental/kernel_args.h"

void kernel_main() {
    constexpr uint32_t depth = get_arg(args::depth);
    constexpr uint32_t block_height = get_arg(args::block_height), block_width = get_arg(args::block_width);
    constexpr uint32_t a_tiles = block_height * depth, b_tiles = depth * block_width;
    constexpr uint32_t out_tiles = block_height * block_width;
    const uint32_t a_blocks = get_arg(args::a_blocks), b_blocks = get_arg(args::b_blocks);
    DataflowBuffer a(dfb::a), b(dfb::b), out(dfb::out);

    compute_kernel_hw_startup<SrcOrder::Reverse>(dfb::a, dfb::b, dfb::out);
    matmul_block_init(dfb::a, dfb::b, /*transpose=*/false, block_width, block_height, depth);
    for (uint32_t row = 0; row < a_blocks; row++) {
        a.wait_front(a_tiles);
        for (uint32_t column = 0; column < b_blocks; column++) {
            b.wait_front((column + 1) * b_tiles);
            tile_regs_acquire();
            for (uint32_t k = 0; k < depth; k++) {
                matmul_block(dfb::a, dfb::b, k, column * b_tiles + k * block_width, /*dst=*/0, /*transpose=*/false,
                             block_width, block_height, depth);
            }
            tile_regs_commit();

            out.reserve_back(out_tiles);
            tile_regs_wait();
            for (uint32_t tile = 0; tile < out_tiles; tile++) {
                pack_tile(tile, dfb::out);
            }
            tile_regs_release();
            out.push_back(out_tiles);
        }
        a.pop_front(a_tiles);
    }
    b.pop_front(b_blocks * b_tiles);
}
