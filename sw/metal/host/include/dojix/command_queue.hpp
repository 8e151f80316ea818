// The calls on a chip's own queue, which releases before `MeshDevice` had, and most tutorials use.
#pragma once

#include <dojix/program.hpp>

namespace dojix {

// A buffer, given by reference or by pointer.
struct BufferArgument {
  const tt::tt_metal::Buffer& buffer;
  BufferArgument(const tt::tt_metal::Buffer& buffer) : buffer(buffer) {}
  BufferArgument(const std::shared_ptr<tt::tt_metal::Buffer>& pointer) : buffer(*pointer) {}
};

}  // namespace dojix

namespace tt::tt_metal {

using Device = IDevice;

template <typename T>
void EnqueueWriteBuffer(CommandQueue&, dojix::BufferArgument to, const std::vector<T>& values, bool /*blocking*/) {
  dojix::write_vector(to.buffer, values);
}
inline void EnqueueWriteBuffer(CommandQueue&, dojix::BufferArgument to, const void* data, bool /*blocking*/) {
  dojix::write(to.buffer, data);
}

template <typename T>
void EnqueueReadBuffer(CommandQueue&, dojix::BufferArgument from, std::vector<T>& values, bool /*blocking*/) {
  dojix::read_vector(from.buffer, values);
}
inline void EnqueueReadBuffer(CommandQueue&, dojix::BufferArgument from, void* data, bool /*blocking*/) {
  dojix::read(from.buffer, data);
}

inline void EnqueueProgram(CommandQueue&, Program& program, bool /*blocking*/) {
  dojix::launch(dojix::snapshot(program));
}
inline void Finish(CommandQueue&) {}
inline void Synchronize(IDevice*) {}

}  // namespace tt::tt_metal
