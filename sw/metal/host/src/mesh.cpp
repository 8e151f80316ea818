#include <dojix/mesh_device.hpp>

namespace dojix {

std::string format_as(const Axes& axes) { return fmt::format("({})", fmt::join(axes.coords(), ", ")); }

void check_is_the_chip(const tt::tt_metal::distributed::MeshCoordinate& chip) {
  require(chip == chip.zero_coordinate(chip.dims()), "there is no chip at {}: Dojix simulates one", format_as(chip));
}

void check_is_one_chip(const tt::tt_metal::distributed::MeshShape& shape) {
  require(shape.mesh_size() == 1, "Dojix simulates one chip, and not a mesh of {}", fmt::join(shape.coords(), "×"));
}

}  // namespace dojix

namespace tt::tt_metal::distributed {

MeshCoordinateRange::MeshCoordinateRange(const MeshCoordinate& start, const MeshCoordinate& end) : chip_(start) {
  dojix::check_is_the_chip(start);
  dojix::check_is_the_chip(end);
}

MeshCoordinateRange::MeshCoordinateRange(const MeshShape& shape)
    : chip_(MeshCoordinate::zero_coordinate(shape.dims())) {
  dojix::check_is_one_chip(shape);
}

MeshBuffer::MeshBuffer(const MeshBufferConfig& config, const DeviceLocalBufferConfig& local, MeshDevice* device)
    : config_(config), local_config_(local), device_(device) {
  const auto* sharded = std::get_if<ShardedBufferConfig>(&config);
  if (sharded) {
    const Shape2D whole = sharded->global_buffer_shape, shard = sharded->shard_shape;
    const auto is_all = [](size_t part, size_t side) { return part == 0 || part == side; };
    dojix::require(is_all(shard.height(), whole.height()) && is_all(shard.width(), whole.width()),
                   "shards of {}×{} would spread a buffer of {}×{} over several chips, and Dojix simulates one",
                   shard.height(), shard.width(), whole.height(), whole.width());
  }
  const DeviceAddr size = sharded ? sharded->global_size : std::get<ReplicatedBufferConfig>(config).size;
  buffer_ = Buffer::create(device, size, local.page_size, local.buffer_type, local.sharding_args);
}

void MeshWorkload::add_program(const MeshCoordinateRange& chips, Program&& program) {
  dojix::require(programs_.empty(),
                 "a MeshWorkload has one program for each chip, and this one has its program already");
  programs_.emplace(chips, std::move(program));
}

void MeshCommandQueue::enqueue_mesh_workload(MeshWorkload& workload, bool) {
  for (const auto& [chips, program] : workload.get_programs()) {
    if (capturing_) device_->traces_[*capturing_].push_back(dojix::snapshot(program));
    else dojix::launch(dojix::snapshot(program));
  }
}

const Buffer& MeshCommandQueue::transferred(const std::shared_ptr<MeshBuffer>& buffer,
                                            const MeshCoordinate& chip) const {
  dojix::require(buffer != nullptr, "the MeshBuffer to write or read is null");
  dojix::require(!capturing_, "a queue that is capturing a trace cannot write or read a buffer");
  return *buffer->get_device_buffer(chip);
}

void MeshCommandQueue::enqueue_write_mesh_buffer(const std::shared_ptr<MeshBuffer>& buffer, const void* data, bool) {
  dojix::write(transferred(buffer), data);
}

void MeshCommandQueue::enqueue_read_mesh_buffer(void* data, const std::shared_ptr<MeshBuffer>& buffer, bool) {
  dojix::read(transferred(buffer), data);
}

void MeshCommandQueue::enqueue_write_shards(const std::shared_ptr<MeshBuffer>& buffer,
                                            const std::vector<ShardDataTransfer>& transfers, bool) {
  for (const ShardDataTransfer& each : transfers) {
    dojix::write(transferred(buffer, each.shard_coord()), each.host_data(), SIZE_MAX, each.region());
  }
}

void MeshCommandQueue::enqueue_read_shards(const std::vector<ShardDataTransfer>& transfers,
                                           const std::shared_ptr<MeshBuffer>& buffer, bool) {
  for (const ShardDataTransfer& each : transfers) {
    dojix::read(transferred(buffer, each.shard_coord()), each.host_data(), each.region());
  }
}

SystemMesh& SystemMesh::instance() {
  static SystemMesh mesh;
  return mesh;
}

MeshDevice::MeshDevice(ChipId id, const MeshShape& shape, size_t queues) : IDevice(id, queues), shape_(shape) {
  dojix::check_is_one_chip(shape);
  for (uint32_t queue = 0; queue < queues; ++queue)
    mesh_queues_.push_back(std::make_unique<MeshCommandQueue>(this, queue));
}

std::shared_ptr<MeshDevice> MeshDevice::create(const MeshDeviceConfig& config, size_t, size_t, size_t queues,
                                               const DispatchCoreConfig&) {
  return std::make_shared<MeshDevice>(0, config.mesh_shape().value_or(SystemMesh::instance().shape()), queues);
}

std::shared_ptr<MeshDevice> MeshDevice::create_unit_mesh(ChipId id, size_t, size_t, size_t queues,
                                                         const DispatchCoreConfig&) {
  return std::make_shared<MeshDevice>(id, SystemMesh::instance().shape(), queues);
}

std::map<int, std::shared_ptr<MeshDevice>> MeshDevice::create_unit_meshes(const std::vector<ChipId>& ids, size_t,
                                                                          size_t, size_t queues,
                                                                          const DispatchCoreConfig&) {
  std::map<int, std::shared_ptr<MeshDevice>> meshes;
  for (const ChipId id : ids) meshes[id] = create_unit_mesh(id, 0, 0, queues);
  return meshes;
}

IDevice* MeshDevice::get_device(const MeshCoordinate& chip) const {
  dojix::check_is_the_chip(chip);
  return const_cast<MeshDevice*>(this);
}

MeshCommandQueue& MeshDevice::mesh_command_queue(std::optional<uint8_t> id) const {
  const size_t number = id.value_or(0), count = mesh_queues_.size();
  dojix::require(number < count, "there is no command queue {}: the device was opened with {}", number, count);
  return *mesh_queues_[number];
}

MeshTraceId MeshDevice::begin_mesh_trace(uint8_t queue) {
  auto& capturing = mesh_command_queue(queue).capturing_;
  dojix::require(!capturing, "queue {} is capturing a trace already", queue);
  capturing = MeshTraceId{next_trace_++};
  traces_[*capturing] = {};
  return *capturing;
}

void MeshDevice::end_mesh_trace(uint8_t queue, MeshTraceId trace) {
  auto& capturing = mesh_command_queue(queue).capturing_;
  dojix::require(capturing == trace, "queue {} is not capturing trace {}", queue, uint32_t(trace));
  capturing.reset();
}

void MeshDevice::replay_mesh_trace(uint8_t queue, MeshTraceId trace, bool) {
  dojix::require(!mesh_command_queue(queue).capturing_, "queue {} is capturing a trace, and cannot replay one", queue);
  dojix::require(traces_.contains(trace), "there is no trace {}", uint32_t(trace));
  for (const std::string& snapshot : traces_[trace]) dojix::launch(snapshot);
}

}  // namespace tt::tt_metal::distributed
