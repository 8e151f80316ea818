// Softmax of each row, for 32 rows at a time: exp(x - max) / sum.
// All its buffers have one format, so the start-up's formats serve throughout, with no reconfig.
#include "api/compute/bcast.h"
#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/reduce.h"
#include "api/dataflow/dataflow_buffer.h"
#include "experimental/kernel_args.h"

constexpr uint32_t width = get_arg(args::width);  // In tiles.

// Hands Dst to the packer, which pushes its tile 0.
void emit(uint32_t id) {
  DataflowBuffer buffer(id);
  tile_regs_commit();
  buffer.reserve_back(1);
  tile_regs_wait();
  pack_tile(0, id);
  tile_regs_release();
  buffer.push_back(1);
}

// Leaves each row's result in column 0 of Dst's tile 0. Until reduce_uninit, the packer writes only that column.
template <PoolType pool>
void reduce_rows(uint32_t tiles, uint32_t result) {
  reduce_init<pool, ReduceDim::REDUCE_ROW>(tiles, dfb::ones, result);
  tile_regs_acquire();
  for (uint32_t w = 0; w < width; ++w) reduce_tile<pool, ReduceDim::REDUCE_ROW>(tiles, dfb::ones, w, 0, 0);
}

void kernel_main() {
  const uint32_t height = get_arg(args::height);
  DataflowBuffer in(dfb::in), ones(dfb::ones), max(dfb::max), powers(dfb::powers), scale(dfb::scale);

  compute_kernel_hw_startup(dfb::in, dfb::ones, dfb::out);
  ones.wait_front(1);
  for (uint32_t h = 0; h < height; ++h) {
    in.wait_front(width);
    reduce_rows<PoolType::MAX>(dfb::in, dfb::max);
    emit(dfb::max);
    reduce_uninit();

    max.wait_front(1);
    sub_bcast_cols_init(dfb::in, dfb::max);
    exp_tile_init();
    for (uint32_t w = 0; w < width; ++w) {
      tile_regs_acquire();
      sub_tiles_bcast_cols(dfb::in, dfb::max, w, 0, 0);
      exp_tile(0);
      emit(dfb::powers);
    }
    in.pop_front(width);
    max.pop_front(1);

    powers.wait_front(width);
    reduce_rows<PoolType::SUM>(dfb::powers, dfb::scale);
    recip_tile_init();
    recip_tile(0);
    emit(dfb::scale);
    reduce_uninit();

    scale.wait_front(1);
    mul_bcast_cols_init(dfb::powers, dfb::scale);
    for (uint32_t w = 0; w < width; ++w) {
      tile_regs_acquire();
      mul_tiles_bcast_cols(dfb::powers, dfb::scale, w, 0, 0);
      emit(dfb::out);
    }
    powers.pop_front(width);
    scale.pop_front(1);
  }
}
