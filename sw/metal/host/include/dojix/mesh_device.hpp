// A mesh of one chip, its queues and its workloads.
//
// Every command is carried out before its call returns, whether or not it is `blocking`. So a queue is always
// empty, and an event has always happened.
#pragma once

#include <dojix/mesh_buffer.hpp>
#include <dojix/program.hpp>

namespace tt::tt_metal::distributed {

class MeshWorkload {
 public:
  using Programs = std::unordered_map<MeshCoordinateRange, Program>;

  void add_program(const MeshCoordinateRange& chips, Program&& program);
  Programs& get_programs() { return programs_; }
  const Programs& get_programs() const { return programs_; }

 private:
  Programs programs_;
};

struct MeshEvent {};

enum class MeshTraceId : uint32_t {};

class MeshCommandQueue {
 public:
  MeshCommandQueue(MeshDevice* device, uint32_t id) : device_(device), id_(id) {}
  MeshCommandQueue(const MeshCommandQueue&) = delete;
  MeshDevice* device() const { return device_; }
  uint32_t id() const { return id_; }
  // Of the trace that it is capturing.
  std::optional<MeshTraceId> trace_id() const { return capturing_; }

  void enqueue_mesh_workload(MeshWorkload& workload, bool blocking);
  void enqueue_write_mesh_buffer(const std::shared_ptr<MeshBuffer>& buffer, const void* data, bool blocking);
  void enqueue_read_mesh_buffer(void* data, const std::shared_ptr<MeshBuffer>& buffer, bool blocking);
  void enqueue_write_shards(const std::shared_ptr<MeshBuffer>& buffer, const std::vector<ShardDataTransfer>& transfers,
                            bool blocking);
  void enqueue_read_shards(const std::vector<ShardDataTransfer>& transfers, const std::shared_ptr<MeshBuffer>& buffer,
                           bool blocking);
  MeshEvent enqueue_record_event() { return {}; }
  MeshEvent enqueue_record_event_to_host() { return {}; }
  void enqueue_wait_for_event(const MeshEvent&) {}
  void finish() {}

  // The buffer's part on a chip, to write or read. As on a card, a trace cannot hold that.
  const Buffer& transferred(const std::shared_ptr<MeshBuffer>& buffer, const MeshCoordinate& chip = {0, 0}) const;

 private:
  friend class MeshDevice;

  MeshDevice* device_;
  uint32_t id_;
  std::optional<MeshTraceId> capturing_;
};

class MeshDeviceConfig {
 public:
  MeshDeviceConfig(const std::optional<MeshShape>& shape) : shape_(shape) {}
  const std::optional<MeshShape>& mesh_shape() const { return shape_; }

 private:
  std::optional<MeshShape> shape_;
};

class SystemMesh {
 public:
  static SystemMesh& instance();
  const MeshShape& shape() const { return shape_; }
  const MeshShape& local_shape() const { return shape_; }

 private:
  MeshShape shape_{1, 1};
};

class MeshDevice : public IDevice, public std::enable_shared_from_this<MeshDevice> {
 public:
  MeshDevice(ChipId id, const MeshShape& shape, size_t queues);
  static std::shared_ptr<MeshDevice> create(const MeshDeviceConfig& config, size_t l1_small_size = 0,
                                            size_t trace_region_size = 0, size_t num_command_queues = 1,
                                            const DispatchCoreConfig& dispatch_core_config = {});
  static std::shared_ptr<MeshDevice> create_unit_mesh(ChipId id, size_t l1_small_size = 0, size_t trace_region_size = 0,
                                                      size_t num_command_queues = 1,
                                                      const DispatchCoreConfig& dispatch_core_config = {});
  static std::map<int, std::shared_ptr<MeshDevice>> create_unit_meshes(
      const std::vector<ChipId>& ids, size_t l1_small_size = 0, size_t trace_region_size = 0,
      size_t num_command_queues = 1, const DispatchCoreConfig& dispatch_core_config = {});

  const MeshShape& shape() const { return shape_; }
  size_t num_devices() const { return 1; }
  size_t num_rows() const { return 1; }
  size_t num_cols() const { return 1; }
  std::vector<ChipId> get_device_ids() const { return {id()}; }
  std::vector<IDevice*> get_devices() const { return {get_device(0)}; }
  IDevice* get_device(ChipId id) const { return get_device(0, id); }
  IDevice* get_device(size_t row, size_t column) const { return get_device(MeshCoordinate(row, column)); }
  IDevice* get_device(const MeshCoordinate& chip) const;
  MeshCommandQueue& mesh_command_queue(std::optional<uint8_t> id = std::nullopt) const;

  // A queue that is capturing a trace runs no workload. It keeps each as it then is, for every replay to run.
  MeshTraceId begin_mesh_trace(uint8_t queue);
  void end_mesh_trace(uint8_t queue, MeshTraceId trace);
  void replay_mesh_trace(uint8_t queue, MeshTraceId trace, bool blocking);
  void release_mesh_trace(MeshTraceId trace) { traces_.erase(trace); }

 private:
  friend class MeshCommandQueue;

  MeshShape shape_;
  std::vector<std::unique_ptr<MeshCommandQueue>> mesh_queues_;
  std::map<MeshTraceId, std::vector<std::string>> traces_;
  uint32_t next_trace_ = 0;
};

inline void EnqueueMeshWorkload(MeshCommandQueue& queue, MeshWorkload& workload, bool blocking) {
  queue.enqueue_mesh_workload(workload, blocking);
}

template <typename T>
void EnqueueWriteMeshBuffer(MeshCommandQueue& queue, const std::shared_ptr<MeshBuffer>& buffer,
                            const std::vector<T>& values, bool /*blocking*/ = false) {
  dojix::write_vector(queue.transferred(buffer), values);
}

template <typename T>
void EnqueueReadMeshBuffer(MeshCommandQueue& queue, std::vector<T>& values, const std::shared_ptr<MeshBuffer>& buffer,
                           bool /*blocking*/ = true) {
  dojix::read_vector(queue.transferred(buffer), values);
}

template <typename T>
void WriteShard(MeshCommandQueue& queue, const std::shared_ptr<MeshBuffer>& buffer, const std::vector<T>& values,
                const MeshCoordinate& chip, bool /*blocking*/ = false) {
  dojix::write_vector(queue.transferred(buffer, chip), values);
}

template <typename T>
void ReadShard(MeshCommandQueue& queue, std::vector<T>& values, const std::shared_ptr<MeshBuffer>& buffer,
               const MeshCoordinate& chip, bool /*blocking*/ = true) {
  dojix::read_vector(queue.transferred(buffer, chip), values);
}

inline void Finish(MeshCommandQueue&) {}
inline void Synchronize(MeshDevice*, std::optional<uint8_t> /*queue*/) {}
inline void EventSynchronize(const MeshEvent&) {}
inline bool EventQuery(const MeshEvent&) { return true; }
inline MeshTraceId BeginTraceCapture(MeshDevice* device, uint8_t queue) { return device->begin_mesh_trace(queue); }

// Earlier releases' spellings.
inline MeshWorkload CreateMeshWorkload() { return {}; }
inline void AddProgramToMeshWorkload(MeshWorkload& workload, Program&& program, const MeshCoordinateRange& chips) {
  workload.add_program(chips, std::move(program));
}

}  // namespace tt::tt_metal::distributed

namespace tt::tt_metal {

// There is nothing to collect: a kernel's zones go to the timeline.
inline void ReadMeshDeviceProfilerResults(distributed::MeshDevice&) {}

}  // namespace tt::tt_metal
