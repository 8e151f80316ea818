// Sums the products of `depth` pairs of tiles into each output tile.
#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/matmul.h"
#include "api/dataflow/dataflow_buffer.h"
#include "experimental/kernel_args.h"

void kernel_main() {
    constexpr uint32_t depth = get_arg(args::depth);
    const uint32_t count = get_arg(args::count);
    DataflowBuffer a(dfb::a), b(dfb::b), out(dfb::out);

    compute_kernel_hw_startup<SrcOrder::Reverse>(dfb::a, dfb::b, dfb::out);
    matmul_init(dfb::a, dfb::b);
    for (uint32_t tile = 0; tile < count; tile++) {
        tile_regs_acquire();
        for (uint32_t k = 0; k < depth; k++) {
            a.wait_front(1);
            b.wait_front(1);
            matmul_tiles(dfb::a, dfb::b, 0, 0, 0);
            a.pop_front(1);
            b.pop_front(1);
        }
        tile_regs_commit();

        out.reserve_back(1);
        tile_regs_wait();
        pack_tile(0, dfb::out);
        tile_regs_release();
        out.push_back(1);
    }
}
