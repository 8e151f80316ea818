// The calls that need no queue, which Metalium knows as slow dispatch.
#pragma once

#include <dojix/command_queue.hpp>

namespace tt::tt_metal::detail {

template <typename T>
void WriteToBuffer(dojix::BufferArgument to, const std::vector<T>& values) { dojix::write_vector(to.buffer, values); }
inline void WriteToBuffer(dojix::BufferArgument to, ttsl::Span<const uint8_t> bytes) {
  dojix::write(to.buffer, bytes.data(), bytes.size());
}

template <typename T>
void ReadFromBuffer(dojix::BufferArgument from, std::vector<T>& values) { dojix::read_vector(from.buffer, values); }
inline void ReadFromBuffer(dojix::BufferArgument from, uint8_t* bytes) { dojix::read(from.buffer, bytes); }

inline void LaunchProgram(IDevice*, Program& program, bool /*wait*/ = true, bool /*force_slow_dispatch*/ = false) {
  dojix::launch(dojix::snapshot(program));
}
inline void WaitProgramDone(IDevice*, Program&) {}

// Sizes are in bytes.
bool WriteToDeviceL1(IDevice*, const CoreCoord& core, uint32_t address, std::span<const uint8_t> bytes);
bool WriteToDeviceL1(IDevice*, const CoreCoord& core, uint32_t address, const dojix::Words& words);
bool ReadFromDeviceL1(IDevice*, const CoreCoord& core, uint32_t address, std::span<uint8_t> bytes);
bool ReadFromDeviceL1(IDevice*, const CoreCoord& core, uint32_t address, uint32_t size, dojix::Words& words);
bool WriteToDeviceDRAMChannel(IDevice*, int bank, uint32_t address, std::span<const uint8_t> bytes);
bool WriteToDeviceDRAMChannel(IDevice*, int bank, uint32_t address, const dojix::Words& words);
bool ReadFromDeviceDRAMChannel(IDevice*, int bank, uint32_t address, std::span<uint8_t> bytes);
bool ReadFromDeviceDRAMChannel(IDevice*, int bank, uint32_t address, uint32_t size, dojix::Words& words);

constexpr uint32_t TileSize(DataFormat format) { return tile_size(format); }

}  // namespace tt::tt_metal::detail
