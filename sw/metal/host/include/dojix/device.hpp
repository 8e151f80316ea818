// The chip: opening it, and asking about its cores and memories.
#pragma once

#include <dojix/cores.hpp>
#include <dojix/types.hpp>

namespace tt::tt_metal {

class IDevice;

// Commands are carried out at once, so there are no dispatch cores for these to choose.
enum class DispatchCoreType { WORKER, ETH };
enum class DispatchCoreAxis { ROW, COL };
struct DispatchCoreConfig {
  DispatchCoreConfig(DispatchCoreType = DispatchCoreType::WORKER, DispatchCoreAxis = DispatchCoreAxis::COL) {}
};

class CommandQueue {
 public:
  CommandQueue(IDevice* device, uint32_t id) : device_(device), id_(id) {}
  IDevice* device() const { return device_; }
  uint32_t id() const { return id_; }

 private:
  IDevice* device_;
  uint32_t id_;
};

class Allocator {
 public:
  uint32_t get_num_banks(BufferType type) const;
  // What buffers may take of each bank.
  DeviceAddr get_bank_size(BufferType type) const;
  uint32_t get_alignment(BufferType type) const;
  DeviceAddr get_base_allocator_addr(HalMemType type) const;
  int32_t get_bank_offset(BufferType, uint32_t /*bank*/) const { return 0; }
  CoreCoord get_logical_core_from_bank_id(uint32_t bank) const;
  std::vector<uint32_t> get_bank_ids_from_logical_core(BufferType type, const CoreCoord& core) const;
  size_t get_worker_l1_size() const;
};

class IDevice {
 public:
  IDevice(ChipId id, size_t queues);
  IDevice(const IDevice&) = delete;
  virtual ~IDevice();
  // Frees all its buffers. It may then be opened again, with empty memories.
  bool close();

  bool is_initialized() const { return open_; }
  ChipId id() const { return 0; }
  ARCH arch() const { return ARCH::BLACKHOLE; }
  int get_clock_rate_mhz() const { return 1350; }
  uint8_t num_hw_cqs() const { return queues_.size(); }
  CommandQueue& command_queue(size_t id = 0);
  const std::unique_ptr<Allocator>& allocator() const { return allocator_; }

  CoreCoord compute_with_storage_grid_size() const;
  CoreCoord logical_grid_size() const { return compute_with_storage_grid_size(); }
  // Of the torus, which has the DRAM banks too.
  CoreCoord grid_size() const;
  CoreCoord dram_grid_size() const { return CoreCoord(num_dram_channels(), 1); }
  int num_dram_channels() const;
  uint32_t l1_size_per_core() const;
  DeviceAddr dram_size_per_channel() const;
  std::optional<DeviceAddr> lowest_occupied_compute_l1_address() const;

  // Where kernels find a core, on either NoC. DRAM bank n is the logical core (n, 0).
  CoreCoord virtual_core_from_logical_core(const CoreCoord& core, CoreType type) const;
  CoreCoord worker_core_from_logical_core(const CoreCoord& core) const;
  std::vector<CoreCoord> worker_cores_from_logical_cores(const std::vector<CoreCoord>& cores) const;
  CoreCoord logical_core_from_dram_channel(uint32_t channel) const { return {channel, 0}; }
  uint32_t dram_channel_from_logical_core(const CoreCoord& core) const { return core.x; }

  // Kernels are always cached, by their content.
  void enable_program_cache() {}
  void clear_program_cache() {}
  void disable_and_clear_program_cache() {}

 private:
  bool open_ = false;
  std::vector<CommandQueue> queues_;
  std::unique_ptr<Allocator> allocator_ = std::make_unique<Allocator>();
};

IDevice* CreateDevice(ChipId id, uint8_t num_hw_cqs = 1, size_t l1_small_size = 0, size_t trace_region_size = 0,
                      const DispatchCoreConfig& dispatch_core_config = {});
inline bool CloseDevice(IDevice* device) { return device->close(); }
inline size_t GetNumAvailableDevices() { return 1; }
inline size_t GetNumPCIeDevices() { return 1; }
inline ChipId GetPCIeDeviceID(ChipId id) { return id; }
inline bool IsGalaxyCluster() { return false; }

namespace hal {

inline ARCH get_arch() { return ARCH::BLACKHOLE; }
inline std::string get_arch_name() { return "blackhole"; }
uint32_t get_l1_size();
uint32_t get_arch_num_circular_buffers();
inline uint32_t get_l1_alignment() { return Allocator().get_alignment(BufferType::L1); }
inline uint32_t get_dram_alignment() { return Allocator().get_alignment(BufferType::DRAM); }
inline uint32_t get_max_worker_l1_unreserved_size() { return Allocator().get_bank_size(BufferType::L1); }

}  // namespace hal

}  // namespace tt::tt_metal
