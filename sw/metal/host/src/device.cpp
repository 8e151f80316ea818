#include <dojix/direct_access.hpp>

#include "runtime.hpp"

namespace dojix {
namespace {

// What the runtime says of the hardware, which never changes.
const Json& chip() {
  static const Json* const description = new Json(call("describe"));  // Static destructors may still ask.
  return *description;
}

const Json& memory(bool is_dram) { return chip().at(is_dram ? "dram" : "l1"); }
const Json& memory(tt::tt_metal::BufferType type) { return memory(type == tt::tt_metal::BufferType::DRAM); }

Json place(const char* memory, CoreCoord bank, uint32_t address) {
  return {{"memory", memory}, {"bank", bank}, {"address", address}};
}

bool write_at(Json place, Bytes bytes) { return call("write_memory", place, bytes), true; }

bool read_at(Json place, std::span<std::byte> bytes) {
  place["size"] = bytes.size();
  return call("read_memory", place, {}, bytes), true;
}

std::span<std::byte> resized(Words& words, size_t size) {
  words.assign(tt::div_up(size, sizeof(uint32_t)), 0);
  return std::as_writable_bytes(std::span(words)).first(size);
}

}  // namespace
}  // namespace dojix

namespace tt::tt_metal {

uint32_t Allocator::get_num_banks(BufferType type) const { return dojix::memory(type).at("banks").size(); }
uint32_t Allocator::get_alignment(BufferType type) const { return dojix::memory(type).at("alignment"); }
size_t Allocator::get_worker_l1_size() const { return hal::get_l1_size(); }

DeviceAddr Allocator::get_bank_size(BufferType type) const {
  return dojix::memory(type).at("size").get<DeviceAddr>() - dojix::memory(type).at("base").get<DeviceAddr>();
}

DeviceAddr Allocator::get_base_allocator_addr(HalMemType type) const {
  return dojix::memory(type == HalMemType::DRAM).at("base");
}

CoreCoord Allocator::get_logical_core_from_bank_id(uint32_t bank) const {
  const uint32_t banks = get_num_banks(BufferType::L1);
  dojix::require(bank < banks, "there is no bank {} of L1, which has {}", bank, banks);
  return dojix::memory(BufferType::L1).at("banks").at(bank).at("logical");
}

std::vector<uint32_t> Allocator::get_bank_ids_from_logical_core(BufferType type, const CoreCoord& core) const {
  const dojix::Json& banks = dojix::memory(type).at("banks");
  for (uint32_t bank = 0; bank < banks.size(); ++bank) {
    if (banks[bank].at("logical").get<CoreCoord>() == core) return {bank};
  }
  const CoreCoord grid = dojix::chip().at("grid");
  dojix::require(type != BufferType::DRAM, "there is no DRAM bank at {}: the device has {}", core, banks.size());
  dojix::fail(
      fmt::format("core ({},{}) is outside the grid of {}x{}, which --grid sets", core.x, core.y, grid.x, grid.y));
}

IDevice::IDevice(ChipId id, size_t queues) {
  dojix::require(id == 0, "there is no device {}: Dojix simulates one chip, which is device 0", id);
  dojix::require(queues == 1 || queues == 2, "a device has 1 or 2 command queues, not {}", queues);
  for (uint32_t queue = 0; queue < queues; ++queue) queues_.emplace_back(this, queue);
  dojix::call("open");
  open_ = true;
}

IDevice::~IDevice() { close(); }

bool IDevice::close() {
  if (std::exchange(open_, false) && dojix::is_connected()) dojix::call("close");
  return true;
}

CommandQueue& IDevice::command_queue(size_t id) {
  dojix::require(id < queues_.size(), "there is no command queue {}: the device was opened with {}", id,
                 queues_.size());
  return queues_[id];
}

CoreCoord IDevice::compute_with_storage_grid_size() const { return dojix::chip().at("grid"); }
CoreCoord IDevice::grid_size() const { return dojix::chip().at("torus"); }
int IDevice::num_dram_channels() const { return allocator_->get_num_banks(BufferType::DRAM); }
uint32_t IDevice::l1_size_per_core() const { return hal::get_l1_size(); }
DeviceAddr IDevice::dram_size_per_channel() const { return dojix::memory(BufferType::DRAM).at("size"); }

std::optional<DeviceAddr> IDevice::lowest_occupied_compute_l1_address() const {
  const DeviceAddr floor = dojix::call("l1_floor");
  return floor < l1_size_per_core() ? std::optional(floor) : std::nullopt;
}

CoreCoord IDevice::virtual_core_from_logical_core(const CoreCoord& core, CoreType kind) const {
  const BufferType type = kind == CoreType::DRAM ? BufferType::DRAM : BufferType::L1;
  return dojix::memory(type).at("banks").at(allocator_->get_bank_ids_from_logical_core(type, core).front()).at("noc");
}

CoreCoord IDevice::worker_core_from_logical_core(const CoreCoord& core) const {
  return virtual_core_from_logical_core(core, CoreType::WORKER);
}

std::vector<CoreCoord> IDevice::worker_cores_from_logical_cores(const std::vector<CoreCoord>& cores) const {
  std::vector<CoreCoord> places;
  for (const CoreCoord& core : cores) places.push_back(worker_core_from_logical_core(core));
  return places;
}

IDevice* CreateDevice(ChipId id, uint8_t queues, size_t, size_t, const DispatchCoreConfig&) {
  // The caller does not own it, and may use the pointer after CloseDevice.
  static auto* const devices = new std::vector<IDevice*>;
  return devices->emplace_back(new IDevice(id, queues));
}

uint32_t hal::get_l1_size() { return dojix::memory(BufferType::L1).at("size"); }
uint32_t hal::get_arch_num_circular_buffers() { return dojix::chip().at("circular_buffers"); }

namespace detail {

bool WriteToDeviceL1(IDevice*, const CoreCoord& core, uint32_t address, std::span<const uint8_t> bytes) {
  return dojix::write_at(dojix::place("l1", core, address), std::as_bytes(bytes));
}

bool WriteToDeviceL1(IDevice*, const CoreCoord& core, uint32_t address, const dojix::Words& words) {
  return dojix::write_at(dojix::place("l1", core, address), std::as_bytes(std::span(words)));
}

bool ReadFromDeviceL1(IDevice*, const CoreCoord& core, uint32_t address, std::span<uint8_t> bytes) {
  return dojix::read_at(dojix::place("l1", core, address), std::as_writable_bytes(bytes));
}

bool ReadFromDeviceL1(IDevice*, const CoreCoord& core, uint32_t address, uint32_t size, dojix::Words& words) {
  return dojix::read_at(dojix::place("l1", core, address), dojix::resized(words, size));
}

bool WriteToDeviceDRAMChannel(IDevice*, int bank, uint32_t address, std::span<const uint8_t> bytes) {
  return dojix::write_at(dojix::place("dram", CoreCoord(bank, 0), address), std::as_bytes(bytes));
}

bool WriteToDeviceDRAMChannel(IDevice*, int bank, uint32_t address, const dojix::Words& words) {
  return dojix::write_at(dojix::place("dram", CoreCoord(bank, 0), address), std::as_bytes(std::span(words)));
}

bool ReadFromDeviceDRAMChannel(IDevice*, int bank, uint32_t address, std::span<uint8_t> bytes) {
  return dojix::read_at(dojix::place("dram", CoreCoord(bank, 0), address), std::as_writable_bytes(bytes));
}

bool ReadFromDeviceDRAMChannel(IDevice*, int bank, uint32_t address, uint32_t size, dojix::Words& words) {
  return dojix::read_at(dojix::place("dram", CoreCoord(bank, 0), address), dojix::resized(words, size));
}

}  // namespace detail

}  // namespace tt::tt_metal
