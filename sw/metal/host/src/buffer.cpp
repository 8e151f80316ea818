#include <dojix/mesh_buffer.hpp>

#include "runtime.hpp"

namespace dojix {
namespace {

using tt::tt_metal::Buffer, tt::tt_metal::BufferRegion;

Json sharding_of(const tt::tt_metal::BufferShardingArgs& sharding) {
  const auto& spec = sharding.shard_spec();
  require(is_sharded(sharding.buffer_layout()) == spec.has_value(), "a buffer with {} {} a ShardSpecBuffer",
          sharding.buffer_layout(), spec ? "cannot have" : "needs");
  if (!spec) return nullptr;
  return {{"cores", spec->grid()},
          {"by_height", sharding.buffer_layout() == tt::tt_metal::TensorMemoryLayout::HEIGHT_SHARDED},
          {"row_wise", spec->orientation() == tt::tt_metal::ShardOrientation::ROW_MAJOR},
          {"pages", spec->tensor2d_shape_in_pages},
          {"shard", spec->shape_in_pages()}};
}

Json part_of(const Buffer& buffer, BufferRegion region) {
  return {{"buffer", buffer.unique_id()}, {"offset", region.offset}, {"size", region.size}};
}

}  // namespace

void write(const Buffer& buffer, const void* data, size_t available, Region region) {
  const BufferRegion part = region.value_or(BufferRegion(0, buffer.size()));
  call("write", part_of(buffer, part), {static_cast<const std::byte*>(data), std::min(available, part.size)});
}

void read(const Buffer& buffer, void* data, Region region) {
  const BufferRegion part = region.value_or(BufferRegion(0, buffer.size()));
  call("read", part_of(buffer, part), {}, {static_cast<std::byte*>(data), part.size});
}

}  // namespace dojix

namespace tt::tt_metal {

ShardSpecBuffer::Pair ShardSpecBuffer::shape_in_pages() const {
  const auto [height, width] = page_shape;
  dojix::require(height && width && shape()[0] % height == 0 && shape()[1] % width == 0,
                 "a shard of {}×{} is not whole pages of {}×{}", shape()[0], shape()[1], height, width);
  return {shape()[0] / height, shape()[1] / width};
}

Buffer::Buffer(IDevice* device, DeviceAddr size, DeviceAddr page_size, BufferType type,
               const BufferShardingArgs& sharding)
    : device_(device), size_(size), page_size_(page_size), type_(type), sharding_(sharding) {
  dojix::require(device, "a buffer needs a device");
  dojix::require(type != BufferType::SYSTEM_MEMORY && type != BufferType::TRACE, "a buffer is in DRAM or L1, not {}",
                 type);
  const dojix::Json made = dojix::call("allocate", {{"memory", is_dram() ? "dram" : "l1"},
                                                    {"size", size},
                                                    {"page_size", page_size},
                                                    {"sharding", dojix::sharding_of(sharding)}});
  id_ = made.at("id");
  address_ = made.at("address");
  bank_size_ = made.at("bank_size");
  allocated_ = true;
}

Buffer::~Buffer() { DeallocateBuffer(*this); }

void DeallocateBuffer(Buffer& buffer) {
  if (std::exchange(buffer.allocated_, false) && dojix::is_connected()) dojix::call("free", {{"buffer", buffer.id_}});
}

uint32_t Buffer::address() const {
  dojix::require(allocated_, "the buffer of {} bytes has been deallocated, and has no address", size_);
  return address_;
}

ShardSpecBuffer Buffer::shard_spec() const {
  dojix::require(has_shard_spec(), "the buffer is not sharded, and has no shard_spec");
  return *sharding_.shard_spec();
}

std::shared_ptr<Buffer> CreateBuffer(const InterleavedBufferConfig& config) {
  return Buffer::create(config.device, config.size, config.page_size, config.buffer_type);
}

std::shared_ptr<Buffer> CreateBuffer(const ShardedBufferConfig& config) {
  const BufferShardingArgs sharding(config.shard_parameters, config.buffer_layout);
  return Buffer::create(config.device, config.size, config.page_size, config.buffer_type, sharding);
}

GlobalSemaphore::GlobalSemaphore(IDevice* device, const CoreRangeSet& cores, uint32_t initial, BufferType type) {
  const ShardSpecBuffer one_each(ShardSpec(cores, {1, 1}), {1, 1}, {cores.num_cores(), 1});
  const BufferShardingArgs sharding(one_each, TensorMemoryLayout::HEIGHT_SHARDED);
  words_ = Buffer::create(device, cores.num_cores() * sizeof(uint32_t), sizeof(uint32_t), type, sharding);
  reset_semaphore_value(initial);
}

void GlobalSemaphore::reset_semaphore_value(uint32_t value) const {
  dojix::write_vector(*words_, std::vector(words_->num_pages(), value));
}

TensorAccessorArgs::TensorAccessorArgs(const MeshBuffer* buffer, Config config)
    : TensorAccessorArgs(buffer ? buffer->get_reference_buffer() : nullptr, config) {}

TensorAccessorArgs TensorAccessorArgs::create_dram_interleaved() {
  TensorAccessorArgs args;
  args.in_dram_ = true;
  return args;
}

void TensorAccessorArgs::append_to(std::vector<uint32_t>& compile_args, std::vector<uint32_t>& common_args) const {
  const dojix::Json words =
      dojix::call("accessor_args", {{"buffer", buffer_ ? dojix::Json(buffer_->unique_id()) : nullptr},
                                    {"in_dram", in_dram_},
                                    {"flags", uint32_t(config_)},
                                    {"before", compile_args}});
  for (const uint32_t word : words.at("compile_args")) compile_args.push_back(word);
  for (const uint32_t word : words.at("common_runtime_args")) common_args.push_back(word);
}

void TensorAccessorArgs::append_to(std::vector<uint32_t>& compile_args) const {
  std::vector<uint32_t> common_args;
  append_to(compile_args, common_args);
  dojix::require(common_args.empty(),
                 "a TensorAccessorArgs with run-time fields needs append_to(compile_args, common_args)");
}

std::vector<uint32_t> TensorAccessorArgs::get_compile_time_args() const {
  std::vector<uint32_t> compile_args, common_args;
  append_to(compile_args, common_args);
  return compile_args;
}

std::vector<uint32_t> TensorAccessorArgs::get_common_runtime_args() const {
  std::vector<uint32_t> compile_args, common_args;
  append_to(compile_args, common_args);
  return common_args;
}

}  // namespace tt::tt_metal
