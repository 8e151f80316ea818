// Streams this row of cores' blocks of A, each `block_height` whole rows of tiles.
#include "share.h"

void kernel_main() {
    constexpr auto cb_a = tt::CBIndex::c_0;
    const Line line;
    const uint32_t address = get_arg_val<uint32_t>(Line::arguments);
    const uint32_t top = get_arg_val<uint32_t>(Line::arguments + 1);
    const uint32_t bottom = get_arg_val<uint32_t>(Line::arguments + 2);
    const auto a = TensorAccessor(TensorAccessorArgs<0>(), address, get_tile_size(cb_a));

    for (uint32_t row = top; row < bottom; row += block_height) {
        share_block<cb_a, block_height, depth, depth>(line, a, row * depth);
    }
}
