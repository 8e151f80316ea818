// Softmax of each row, for 32 rows at a time: exp(x - max) / sum.
#include "api/compute/bcast.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/reduce.h"

constexpr uint32_t width = get_compile_time_arg_val(0);  // In tiles.
constexpr auto cb_in = tt::CBIndex::c_0, cb_ones = tt::CBIndex::c_1, cb_out = tt::CBIndex::c_16;
constexpr auto cb_exp = tt::CBIndex::c_24, cb_max = tt::CBIndex::c_25, cb_scale = tt::CBIndex::c_26;

// Hands Dst to the packer, which pushes its tile 0.
void emit(uint32_t cb) {
  tile_regs_commit();
  cb_reserve_back(cb, 1);
  tile_regs_wait();
  pack_tile(0, cb);
  tile_regs_release();
  cb_push_back(cb, 1);
}

// Leaves each row's result in column 0 of Dst's tile 0.
template <PoolType pool>
void reduce_rows(uint32_t cb, uint32_t cb_result) {
  cb_wait_front(cb, width);
  tile_regs_acquire();
  reduce_init<pool, ReduceDim::REDUCE_ROW>(cb, cb_ones, cb_result);
  for (uint32_t w = 0; w < width; ++w) reduce_tile<pool, ReduceDim::REDUCE_ROW>(cb, cb_ones, w, 0, 0);
  reduce_uninit();
}

void kernel_main() {
  const uint32_t height = get_arg_val<uint32_t>(0);

  binary_op_init_common(cb_in, cb_ones, cb_out);
  cb_wait_front(cb_ones, 1);
  for (uint32_t h = 0; h < height; ++h) {
    reduce_rows<PoolType::MAX>(cb_in, cb_max);
    emit(cb_max);

    cb_wait_front(cb_max, 1);
    sub_bcast_cols_init_short(cb_in, cb_max);
    exp_tile_init();
    for (uint32_t w = 0; w < width; ++w) {
      tile_regs_acquire();
      sub_tiles_bcast_cols(cb_in, cb_max, w, 0, 0);
      exp_tile(0);
      emit(cb_exp);
    }
    cb_pop_front(cb_in, width);
    cb_pop_front(cb_max, 1);

    reduce_rows<PoolType::SUM>(cb_exp, cb_scale);
    recip_tile_init();
    recip_tile(0);
    emit(cb_scale);

    cb_wait_front(cb_scale, 1);
    mul_bcast_cols_init_short(cb_exp, cb_scale);
    for (uint32_t w = 0; w < width; ++w) {
      tile_regs_acquire();
      mul_tiles_bcast_cols(cb_exp, cb_scale, w, 0, 0);
      emit(cb_out);
    }
    cb_pop_front(cb_exp, width);
    cb_pop_front(cb_scale, 1);
  }
}
