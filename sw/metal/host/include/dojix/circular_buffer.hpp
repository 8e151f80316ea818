// The description of a circular buffer. One with several indices is several, which share their memory.
#pragma once

#include <dojix/buffer.hpp>
#include <dojix/tiles.hpp>

namespace tt::tt_metal {

using CBHandle = uintptr_t;

class CircularBufferConfig {
  template <typename T>
  using ByIndex = std::array<std::optional<T>, NUM_CIRCULAR_BUFFERS>;

 public:
  // Sets what belongs to one index.
  class Builder {
   public:
    Builder(CircularBufferConfig& config, uint8_t index) : config_(config), index_(index) {}
    const Builder& set_data_format(DataFormat format) const { return config_.formats_[index_] = format, *this; }
    const Builder& set_page_size(uint32_t size) const { return config_.set_page_size(index_, size), *this; }
    const Builder& set_tile_dims(const Tile& tile) const { return config_.set_tile_dims(index_, tile), *this; }
    const Builder& set_total_size(uint32_t size) const { return config_.set_total_size(size), *this; }

   private:
    CircularBufferConfig& config_;
    uint8_t index_;
  };

  CircularBufferConfig(uint32_t total_size, const std::map<uint8_t, DataFormat>& formats = {});
  CircularBufferConfig(uint32_t total_size, const std::map<uint8_t, DataFormat>& formats, const Buffer& buffer)
      : CircularBufferConfig(total_size, formats) {
    set_globally_allocated_address(buffer);
  }

  Builder index(uint8_t index);
  CircularBufferConfig& set_page_size(uint8_t index, uint32_t page_size);
  CircularBufferConfig& set_tile_dims(uint8_t index, const Tile& tile);
  CircularBufferConfig& set_total_size(uint32_t total_size) { return total_size_ = total_size, *this; }
  // Places it on a buffer in L1.
  CircularBufferConfig& set_globally_allocated_address(const Buffer& buffer);
  CircularBufferConfig& set_globally_allocated_address_and_total_size(const Buffer& buffer, uint32_t total_size) {
    return set_globally_allocated_address(buffer).set_total_size(total_size);
  }

  uint32_t total_size() const { return total_size_; }
  const std::set<uint8_t>& buffer_indices() const { return indices_; }
  const ByIndex<DataFormat>& data_formats() const { return formats_; }
  const ByIndex<uint32_t>& page_sizes() const { return page_sizes_; }
  const ByIndex<Tile>& tiles() const { return tiles_; }
  std::optional<uint32_t> globally_allocated_address() const { return address_; }
  // The `unique_id` of the buffer that it is placed on.
  std::optional<size_t> buffer_id() const { return buffer_id_; }

 private:
  void check_has(uint8_t index) const;

  uint32_t total_size_;
  std::set<uint8_t> indices_;
  ByIndex<DataFormat> formats_;
  ByIndex<uint32_t> page_sizes_;
  ByIndex<Tile> tiles_;
  std::optional<uint32_t> address_;
  std::optional<size_t> buffer_id_;
};

}  // namespace tt::tt_metal
