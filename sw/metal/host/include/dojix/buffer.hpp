// Buffers in DRAM or L1, their sharding, and the words that describe one to a kernel.
#pragma once

#include <dojix/device.hpp>

namespace tensor_accessor {

// Those that start with `Runtime` move a field to the common run-time arguments.
enum class ArgConfig : uint8_t {
  None = 0, Sharded = 1, IsDram = 2,
  RuntimeRank = 4, RuntimeNumBanks = 8, RuntimeTensorShape = 16, RuntimeShardShape = 32, RuntimeBankCoords = 64,
  Runtime = 124, RuntimePageSize = 128
};
using ArgsConfig = ArgConfig;
constexpr ArgConfig operator|(ArgConfig a, ArgConfig b) { return ArgConfig(uint8_t(a) | uint8_t(b)); }

}  // namespace tensor_accessor

namespace tt::tt_metal {

namespace distributed {
class MeshBuffer;
}

// `shape` is a shard's height and width, in elements.
struct ShardSpec {
  CoreRangeSet grid;
  std::array<uint32_t, 2> shape;
  ShardOrientation orientation;

  ShardSpec(const CoreRangeSet& grid, const std::array<uint32_t, 2>& shape,
            ShardOrientation orientation = ShardOrientation::ROW_MAJOR)
      : grid(grid), shape(shape), orientation(orientation) {}
  bool operator==(const ShardSpec&) const = default;
  uint32_t num_cores() const { return grid.num_cores(); }
  uint32_t numel() const { return shape[0] * shape[1]; }
};

struct ShardSpecBuffer {
  using Pair = std::array<uint32_t, 2>;

  ShardSpec tensor_shard_spec;
  Pair page_shape, tensor2d_shape_in_pages;

  ShardSpecBuffer(const ShardSpec& spec, const Pair& page_shape, const Pair& tensor_pages)
      : tensor_shard_spec(spec), page_shape(page_shape), tensor2d_shape_in_pages(tensor_pages) {}
  ShardSpecBuffer(const CoreRangeSet& grid, const Pair& shape, ShardOrientation orientation, const Pair& page_shape,
                  const Pair& tensor_pages)
      : ShardSpecBuffer({grid, shape, orientation}, page_shape, tensor_pages) {}

  CoreRangeSet grid() const { return tensor_shard_spec.grid; }
  Pair shape() const { return tensor_shard_spec.shape; }
  ShardOrientation orientation() const { return tensor_shard_spec.orientation; }
  // These two are a shard's.
  Pair shape_in_pages() const;
  DeviceAddr num_pages() const { return DeviceAddr{shape_in_pages()[0]} * shape_in_pages()[1]; }
};

class BufferShardingArgs {
 public:
  BufferShardingArgs() = default;
  BufferShardingArgs(std::nullopt_t) {}
  BufferShardingArgs(std::optional<ShardSpecBuffer> spec, TensorMemoryLayout layout) : spec_(spec), layout_(layout) {}
  const std::optional<ShardSpecBuffer>& shard_spec() const { return spec_; }
  TensorMemoryLayout buffer_layout() const { return layout_; }

 private:
  std::optional<ShardSpecBuffer> spec_;
  TensorMemoryLayout layout_ = TensorMemoryLayout::INTERLEAVED;
};

inline bool is_sharded(TensorMemoryLayout layout) { return layout != TensorMemoryLayout::INTERLEAVED; }

struct BufferConfig {
  IDevice* device;
  DeviceAddr size, page_size;
  BufferType buffer_type;
};
using InterleavedBufferConfig = BufferConfig;

struct ShardedBufferConfig {
  IDevice* device = nullptr;
  DeviceAddr size = 0, page_size = 0;
  BufferType buffer_type = BufferType::L1;
  TensorMemoryLayout buffer_layout = TensorMemoryLayout::HEIGHT_SHARDED;
  ShardSpecBuffer shard_parameters;
};

struct BufferRegion {
  DeviceAddr offset, size;
  BufferRegion(DeviceAddr offset, DeviceAddr size) : offset(offset), size(size) {}
};

// It owns memory on the device, which holds whatever was there until it is written.
class Buffer {
 public:
  Buffer(IDevice* device, DeviceAddr size, DeviceAddr page_size, BufferType type, const BufferShardingArgs& sharding);
  Buffer(const Buffer&) = delete;
  ~Buffer();
  static std::shared_ptr<Buffer> create(IDevice* device, DeviceAddr size, DeviceAddr page_size, BufferType type,
                                        const BufferShardingArgs& sharding = std::nullopt) {
    return std::make_shared<Buffer>(device, size, page_size, type, sharding);
  }

  IDevice* device() const { return device_; }
  Allocator* allocator() const { return device_->allocator().get(); }
  size_t unique_id() const { return id_; }
  bool is_allocated() const { return allocated_; }
  uint32_t address() const;

  BufferType buffer_type() const { return type_; }
  bool is_dram() const { return type_ == BufferType::DRAM; }
  bool is_l1() const { return !is_dram(); }
  CoreType core_type() const { return is_dram() ? CoreType::DRAM : CoreType::WORKER; }

  DeviceAddr size() const { return size_; }
  DeviceAddr page_size() const { return page_size_; }
  uint32_t num_pages() const { return size_ / page_size_; }
  uint32_t alignment() const { return Allocator().get_alignment(type_); }
  DeviceAddr aligned_page_size() const { return round_up(page_size_, alignment()); }
  DeviceAddr aligned_size() const { return num_pages() * aligned_page_size(); }
  DeviceAddr aligned_size_per_bank() const { return bank_size_; }

  TensorMemoryLayout buffer_layout() const { return sharding_.buffer_layout(); }
  bool has_shard_spec() const { return sharding_.shard_spec().has_value(); }
  ShardSpecBuffer shard_spec() const;
  std::optional<uint32_t> num_cores() const {
    return has_shard_spec() ? std::optional(shard_spec().grid().num_cores()) : std::nullopt;
  }

 private:
  friend void DeallocateBuffer(Buffer& buffer);

  IDevice* device_;
  DeviceAddr size_, page_size_;
  BufferType type_;
  BufferShardingArgs sharding_;
  size_t id_ = 0;
  DeviceAddr address_ = 0, bank_size_ = 0;
  bool allocated_ = false;
};

std::shared_ptr<Buffer> CreateBuffer(const InterleavedBufferConfig& config);
std::shared_ptr<Buffer> CreateBuffer(const ShardedBufferConfig& config);
void DeallocateBuffer(Buffer& buffer);

// A word at one address of each core's L1. Unlike a program's semaphore, it keeps its value between programs.
class GlobalSemaphore {
 public:
  GlobalSemaphore(IDevice* device, const CoreRangeSet& cores, uint32_t initial, BufferType type = BufferType::L1);
  IDevice* device() const { return words_->device(); }
  DeviceAddr address() const { return words_->address(); }
  void reset_semaphore_value(uint32_t value) const;

 private:
  std::shared_ptr<Buffer> words_;
};

inline GlobalSemaphore CreateGlobalSemaphore(IDevice* device, const CoreRangeSet& cores, uint32_t initial,
                                             BufferType type = BufferType::L1) {
  return {device, cores, initial, type};
}

class TensorAccessorArgs {
  using Config = tensor_accessor::ArgConfig;
  using MeshBuffer = distributed::MeshBuffer;

 public:
  TensorAccessorArgs() = default;
  explicit TensorAccessorArgs(const Buffer* buffer, Config config = {}) : buffer_(buffer), config_(config) {}
  explicit TensorAccessorArgs(const Buffer& buffer, Config config = {}) : TensorAccessorArgs(&buffer, config) {}
  explicit TensorAccessorArgs(const MeshBuffer* buffer, Config config = {});
  explicit TensorAccessorArgs(const MeshBuffer& buffer, Config config = {}) : TensorAccessorArgs(&buffer, config) {}
  template <typename T>
  explicit TensorAccessorArgs(const std::shared_ptr<T>& buffer, Config config = {})
      : TensorAccessorArgs(buffer.get(), config) {}

  static TensorAccessorArgs create_l1_interleaved() { return {}; }
  static TensorAccessorArgs create_dram_interleaved();

  void append_to(std::vector<uint32_t>& compile_args) const;
  void append_to(std::vector<uint32_t>& compile_args, std::vector<uint32_t>& common_runtime_args) const;
  std::vector<uint32_t> get_compile_time_args() const;
  std::vector<uint32_t> get_common_runtime_args() const;

 private:
  const Buffer* buffer_ = nullptr;
  Config config_ = Config::None;
  bool in_dram_ = false;  // For when there is no buffer.
};

}  // namespace tt::tt_metal

namespace dojix {

// These copy all of a buffer, or a region. A write takes at most `available` bytes, and zeros for any others.
using Region = std::optional<tt::tt_metal::BufferRegion>;
void write(const tt::tt_metal::Buffer& buffer, const void* data, size_t available = SIZE_MAX, Region region = {});
void read(const tt::tt_metal::Buffer& buffer, void* data, Region region = {});

template <typename T>
void write_vector(const tt::tt_metal::Buffer& buffer, const std::vector<T>& values) {
  write(buffer, values.data(), values.size() * sizeof(T));
}

template <typename T>
void read_vector(const tt::tt_metal::Buffer& buffer, std::vector<T>& values) {
  values.resize(tt::div_up(buffer.size(), sizeof(T)));
  read(buffer, values.data());
}

}  // namespace dojix
