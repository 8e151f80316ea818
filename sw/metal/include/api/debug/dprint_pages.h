// Prints whole pages and tiles, a numbered line for each page or row.
#pragma once

#include <api/debug/dprint.h>

inline void print_cb_details(uint32_t cb) {
  const auto& state = get_local_cb_interface(cb);
  DPRINT << "cb_id " << cb << ": { size: " << state.fifo_size << ", limit: " << state.fifo_limit
         << ", page_size: " << state.fifo_page_size << ", num_pages: " << state.fifo_num_pages
         << ", rd_ptr: " << state.fifo_rd_ptr << ", wr_ptr: " << state.fifo_wr_ptr << " }" << ENDL();
}

namespace tt::data_movement::common {

#define DOJIX_PAGE_PRINTER(name, Element, shown)                                              \
  inline void name(uint32_t address, uint32_t per_page, uint32_t pages, uint32_t first = 0) { \
    for (uint32_t page = first; page < first + pages; page++) {                               \
      DPRINT << page << ": ";                                                                 \
      for (uint32_t n = page * per_page; n < (page + 1) * per_page; n++) {                    \
        const Element element = reinterpret_cast<const volatile Element*>(address)[n];        \
        DPRINT << shown << ' ';                                                               \
      }                                                                                       \
      DPRINT << ENDL();                                                                       \
    }                                                                                         \
  }

DOJIX_PAGE_PRINTER(print_bf16_pages, uint16_t, BF16(element))
DOJIX_PAGE_PRINTER(print_f32_pages, float, element)
DOJIX_PAGE_PRINTER(print_u8_pages, uint8_t, "0x" << HEX() << element << DEC())
DOJIX_PAGE_PRINTER(print_u16_pages, uint16_t, element)
DOJIX_PAGE_PRINTER(print_u32_pages, uint32_t, element)
#undef DOJIX_PAGE_PRINTER

}  // namespace tt::data_movement::common

namespace tt::compute::common {

inline void print_tile_rows(uint32_t cb, uint32_t tile, bool untilize = false, uint16_t first_row = 0,
                            uint16_t last_row = 32, uint8_t first_column = 0, uint8_t last_column = 32) {
  for (uint8_t row = first_row; row < last_row; row++) {
    const SliceRange range{row, uint8_t(row + 1), 1, first_column, last_column, 1};
    DPRINT << row << " : " << TileSlice(cb, tile, range, true, untilize);
  }
}

inline void print_full_tile(uint32_t cb, uint32_t tile = 0, bool untilize = false) { print_tile_rows(cb, tile, untilize); }

}  // namespace tt::compute::common
