// One core of a line reads each block of an operand, and multicasts it to the others.
#pragma once

#include "api/dataflow/dataflow_api.h"

constexpr uint32_t depth = get_named_compile_time_arg_val("depth");
constexpr uint32_t width = get_named_compile_time_arg_val("width");
constexpr uint32_t block_height = get_named_compile_time_arg_val("block_height");
constexpr uint32_t block_width = get_named_compile_time_arg_val("block_width");

// A line of cores, as the first ten run-time arguments describe it. The corners are in this NoC's order.
struct Line {
    bool is_sender = get_arg_val<uint32_t>(0);
    uint32_t receivers = get_arg_val<uint32_t>(1);
    uint32_t ready = get_semaphore(get_arg_val<uint32_t>(2));
    uint32_t arrived = get_semaphore(get_arg_val<uint32_t>(3));
    uint64_t sender = get_noc_addr(get_arg_val<uint32_t>(4), get_arg_val<uint32_t>(5), 0);
    uint64_t others = get_noc_multicast_addr(
        get_arg_val<uint32_t>(6), get_arg_val<uint32_t>(7), get_arg_val<uint32_t>(8), get_arg_val<uint32_t>(9), 0);

    static constexpr uint32_t arguments = 10;

    void send(uint32_t address, uint32_t size) const {
        noc_semaphore_wait(word(ready), receivers);
        noc_semaphore_set(word(ready), 0);
        // The sender's own `arrived` is always VALID, and follows the data on the same route.
        noc_async_write_multicast(address, others | address, size, receivers);
        noc_semaphore_set_multicast(arrived, others | arrived, receivers);
        noc_async_write_barrier();
    }

    void receive() const {
        noc_semaphore_set(word(arrived), INVALID);
        noc_semaphore_inc(sender | ready, 1);
        noc_semaphore_wait(word(arrived), VALID);
        noc_async_atomic_barrier();
    }

    static volatile tt_l1_ptr uint32_t* word(uint32_t address) {
        return reinterpret_cast<volatile tt_l1_ptr uint32_t*>(address);
    }
};

// Pushes a block of `rows` x `columns` tiles, from a tensor that is `stride` tiles wide, on all the line's cores.
template <uint32_t cb, uint32_t rows, uint32_t columns, uint32_t stride, typename Tensor>
void share_block(const Line& line, const Tensor& tensor, uint32_t first) {
    constexpr uint32_t tiles = rows * columns, tile_size = get_tile_size(cb);
    cb_reserve_back(cb, tiles);
    if (line.is_sender) {
        const uint32_t block = get_write_ptr(cb);
        for (uint32_t n = 0; n < tiles; n++) {
            noc_async_read_tile(first + n / columns * stride + n % columns, tensor, block + n * tile_size);
        }
        noc_async_read_barrier();
        if (line.receivers > 0) {
            line.send(block, tiles * tile_size);
        }
    } else {
        line.receive();
    }
    cb_push_back(cb, tiles);
}
