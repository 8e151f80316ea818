// Multiplies two matrices that are already in L1, a block of the product at a time.
// Each circular buffer is placed over a sharded tensor, so no data mover is needed. All sizes are in tiles.
#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/matmul.h"
#include "api/dataflow/dataflow_buffer.h"
#include "experimental/kernel_args.h"

void kernel_main() {
    constexpr uint32_t height = get_arg(args::height), depth = get_arg(args::depth), width = get_arg(args::width);
    constexpr uint32_t block_height = get_arg(args::block_height), block_width = get_arg(args::block_width);
    DataflowBuffer out(dfb::out);

    compute_kernel_hw_startup<SrcOrder::Reverse>(dfb::a, dfb::b, dfb::out);
    matmul_block_init(dfb::a, dfb::b, /*transpose=*/false, block_width, block_height, depth);
    for (uint32_t row = 0; row < height; row += block_height) {
        out.reserve_back(block_height * width);
        for (uint32_t column = 0; column < width; column += block_width) {
            tile_regs_acquire();
            for (uint32_t k = 0; k < depth; k++) {
                matmul_block(dfb::a, dfb::b, row * depth + k, k * width + column, /*dst=*/0, /*transpose=*/false,
                             block_width, block_height, depth);
            }
            tile_regs_commit();

            tile_regs_wait();
            for (uint32_t tile = 0; tile < block_height * block_width; tile++) {
                pack_tile</*out_of_order_output=*/true>(tile, dfb::out, tile / block_width * width + column + tile % block_width);
            }
            tile_regs_release();
        }
        out.push_back(block_height * width);
    }
}
