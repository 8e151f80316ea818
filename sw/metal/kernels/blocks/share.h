// One core of a line reads each block of an operand, and multicasts it to the others.
#pragma once

#include "api/core_local_mem.h"
#include "api/dataflow/dataflow_api.h"
#include "api/dataflow/dataflow_buffer.h"
#include "api/dataflow/endpoints.h"
#include "api/dataflow/noc.h"
#include "api/dataflow/noc_semaphore.h"
#include "api/tensor/noc_traits.h"
#include "experimental/kernel_args.h"

constexpr uint32_t depth = get_arg(args::depth), width = get_arg(args::width);
constexpr uint32_t block_height = get_arg(args::block_height), block_width = get_arg(args::block_width);

// A line of cores. The corners of its receivers are in this NoC's order.
struct Line {
    bool is_sender = get_arg(args::is_sender);
    uint32_t receivers = get_arg(args::receivers);
    uint32_t sender_x = get_arg(args::sender_x), sender_y = get_arg(args::sender_y);
    uint32_t start_x = get_arg(args::start_x), start_y = get_arg(args::start_y);
    uint32_t end_x = get_arg(args::end_x), end_y = get_arg(args::end_y);

    void send(uint32_t address, uint32_t size) const {
        Noc noc;
        Semaphore ready(sem::ready), arrived(sem::arrived);
        ready.wait(receivers);
        ready.set(0);
        noc.async_write_multicast(
            CoreLocalMem<uint32_t>(address), MulticastEndpoint(), size, receivers, {},
            {.noc_x_start = start_x, .noc_y_start = start_y, .noc_x_end = end_x, .noc_y_end = end_y, .addr = address},
            /*linked=*/true);
        // The block must have left before this core goes on to reuse its pages.
        noc.async_writes_flushed();
        // The sender's own `arrived` is always VALID.
        arrived.set_multicast(noc, start_x, start_y, end_x, end_y, receivers);
    }

    void receive() const {
        Semaphore ready(sem::ready), arrived(sem::arrived);
        arrived.set(INVALID);
        ready.up(Noc(), sender_x, sender_y, 1);
        arrived.wait(VALID);
    }
};

// Pushes a block of `rows` x `columns` tiles, from a tensor that is `stride` tiles wide, on all the line's cores.
template <uint32_t id, uint32_t rows, uint32_t columns, uint32_t stride, typename Tensor>
void share_block(const Line& line, const Tensor& tensor, uint32_t first) {
    constexpr uint32_t tiles = rows * columns, tile_size = get_tile_size(id);
    DataflowBuffer buffer(id);
    Noc noc;
    buffer.reserve_back(tiles);
    if (line.is_sender) {
        const CoreLocalMem<uint32_t> block(buffer.get_write_ptr());
        for (uint32_t n = 0; n < tiles; n++) {
            const uint32_t page = first + n / columns * stride + n % columns;
            noc.async_read(tensor, block, tile_size, {.page_id = page}, {.offset_bytes = n * tile_size});
        }
        noc.async_read_barrier();
        if (line.receivers > 0) {
            line.send(block.get_address(), tiles * tile_size);
        }
    } else {
        line.receive();
    }
    buffer.push_back(tiles);
}
