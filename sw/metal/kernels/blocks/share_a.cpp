// Streams this row of cores' blocks of A, each `block_height` whole rows of tiles.
#include "share.h"

void kernel_main() {
    const Line line;
    const uint32_t top = get_arg(args::top), bottom = get_arg(args::bottom);
    const auto a = TensorAccessor(tensor::a);
    Noc noc;

    for (uint32_t row = top; row < bottom; row += block_height) {
        share_block<dfb::a, block_height, depth, depth>(line, a, row * depth);
    }
    noc.async_write_barrier();
    noc.async_atomic_barrier();
}
