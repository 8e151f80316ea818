// A buffer on a mesh, which is a `Buffer` on its one chip.
#pragma once

#include <dojix/buffer.hpp>
#include <dojix/mesh_coordinates.hpp>

namespace tt::tt_metal::distributed {

class MeshDevice;

struct DeviceLocalBufferConfig {
  DeviceAddr page_size = 0;
  BufferType buffer_type = BufferType::DRAM;
  BufferShardingArgs sharding_args = {};
  // It has no effect: DRAM is allocated upwards, and L1 downwards.
  std::optional<bool> bottom_up = {};
};

struct ReplicatedBufferConfig {
  DeviceAddr size = 0;
};

// Shards among chips, so here a shard must be the whole. A side of 0 in `shard_shape` stands for all of that side.
struct ShardedBufferConfig {
  DeviceAddr global_size = 0;
  Shape2D global_buffer_shape = {0, 0}, shard_shape = {0, 0};
  ShardOrientation shard_orientation = ShardOrientation::ROW_MAJOR;
};

enum class MeshBufferLayout : uint8_t { REPLICATED, SHARDED };
using MeshBufferConfig = std::variant<ReplicatedBufferConfig, ShardedBufferConfig>;

class MeshBuffer {
 public:
  MeshBuffer(const MeshBufferConfig& config, const DeviceLocalBufferConfig& local_config, MeshDevice* device);
  static std::shared_ptr<MeshBuffer> create(const MeshBufferConfig& config, const DeviceLocalBufferConfig& local_config,
                                            MeshDevice* device) {
    return std::make_shared<MeshBuffer>(config, local_config, device);
  }

  bool is_allocated() const { return buffer_->is_allocated(); }
  void deallocate() { DeallocateBuffer(*buffer_); }

  MeshDevice* device() const { return device_; }
  DeviceAddr address() const { return buffer_->address(); }
  DeviceAddr size() const { return buffer_->size(); }
  DeviceAddr device_local_size() const { return size(); }
  uint32_t page_size() const { return buffer_->page_size(); }
  uint32_t num_pages() const { return buffer_->num_pages(); }

  MeshBufferLayout global_layout() const { return MeshBufferLayout(config_.index()); }
  const MeshBufferConfig& global_config() const { return config_; }
  const ShardedBufferConfig& global_shard_spec() const { return std::get<ShardedBufferConfig>(config_); }
  const DeviceLocalBufferConfig& device_local_config() const { return local_config_; }

  Buffer* get_backing_buffer() const { return buffer_.get(); }
  Buffer* get_reference_buffer() const { return buffer_.get(); }
  Buffer* get_device_buffer(const MeshCoordinate& chip) const { return dojix::check_is_the_chip(chip), buffer_.get(); }

 private:
  MeshBufferConfig config_;
  DeviceLocalBufferConfig local_config_;
  MeshDevice* device_;
  std::shared_ptr<Buffer> buffer_;
};

// What to copy between the host and one chip's part of a buffer.
class ShardDataTransfer {
 public:
  explicit ShardDataTransfer(const MeshCoordinate& chip) : chip_(chip) {}
  ShardDataTransfer& host_data(void* data) { return data_ = data, *this; }
  ShardDataTransfer& region(dojix::Region region) { return region_ = region, *this; }
  MeshCoordinate shard_coord() const { return chip_; }
  void* host_data() const { return data_; }
  dojix::Region region() const { return region_; }

 private:
  MeshCoordinate chip_;
  void* data_ = nullptr;
  dojix::Region region_;
};

}  // namespace tt::tt_metal::distributed
