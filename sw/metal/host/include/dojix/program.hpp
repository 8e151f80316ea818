// Kernels, circular buffers and semaphores. A program only records them, and the runtime checks it at each launch.
#pragma once

#include <dojix/circular_buffer.hpp>

namespace dojix {

struct Plan;
using Words = std::vector<uint32_t>;
using Defines = std::map<std::string, std::string>;
using NamedWords = std::unordered_map<std::string, uint32_t>;

}  // namespace dojix

namespace tt::tt_metal {

using KernelHandle = uint32_t;
using ProgramId = uint64_t;
inline constexpr uint32_t max_runtime_args = 341;

struct DataMovementConfig {
  DataMovementProcessor processor = DataMovementProcessor::RISCV_0;
  NOC noc = NOC::RISCV_0_default;
  NOC_MODE noc_mode = NOC_MODE::DM_DEDICATED_NOC;
  dojix::Words compile_args = {};
  dojix::Defines defines = {};
  dojix::NamedWords named_compile_args = {};
  KernelBuildOptLevel opt_level = KernelBuildOptLevel::O2;
};

struct ReaderDataMovementConfig : DataMovementConfig {
  ReaderDataMovementConfig(dojix::Words compile_args = {}, dojix::Defines defines = {}, dojix::NamedWords named = {},
                           KernelBuildOptLevel level = KernelBuildOptLevel::O2)
      : DataMovementConfig{
            DataMovementProcessor::RISCV_1, NOC_0, DM_DEDICATED_NOC, compile_args, defines, named, level} {}
};

struct WriterDataMovementConfig : DataMovementConfig {
  WriterDataMovementConfig(dojix::Words compile_args = {}, dojix::Defines defines = {}, dojix::NamedWords named = {},
                           KernelBuildOptLevel level = KernelBuildOptLevel::O2)
      : DataMovementConfig{
            DataMovementProcessor::RISCV_0, NOC_1, DM_DEDICATED_NOC, compile_args, defines, named, level} {}
};

struct ComputeConfig {
  MathFidelity math_fidelity = MathFidelity::HiFi4;
  bool fp32_dest_acc_en = false;
  bool dst_full_sync_en = false;
  // By the index of a circular buffer.
  std::vector<UnpackToDestMode> unpack_to_dest_mode = {};
  bool bfp8_pack_precise = false;
  bool math_approx_mode = false;
  dojix::Words compile_args = {};
  dojix::Defines defines = {};
  dojix::NamedWords named_compile_args = {};
  KernelBuildOptLevel opt_level = KernelBuildOptLevel::O3;
};

// A view of run-time arguments, through which they can be changed between launches.
struct RuntimeArgsData {
  uint32_t* rt_args_data = nullptr;
  size_t rt_args_count = 0;

  uint32_t* data() const { return rt_args_data; }
  size_t size() const { return rt_args_count; }
  uint32_t& at(size_t index) const;
  uint32_t& operator[](size_t index) const { return at(index); }
};

class Program {
 public:
  Program();
  Program(Program&&) noexcept;
  Program& operator=(Program&&) noexcept;
  ~Program();

  void set_runtime_id(ProgramId id) { runtime_id_ = id; }
  ProgramId get_runtime_id() const { return runtime_id_; }
  dojix::Plan& plan() const;

 private:
  std::unique_ptr<dojix::Plan> plan_;
  ProgramId runtime_id_ = 0;
};

inline Program CreateProgram() { return {}; }

// Adds a folder in which to look for kernels.
void SetRootDir(const std::string& folder);

// A relative `file` is also looked for around the source file that makes the call, which is `caller`.
KernelHandle CreateKernel(Program& program, const std::string& file, const dojix::Cores& cores,
                          const std::variant<DataMovementConfig, ComputeConfig>& config,
                          const char* caller = __builtin_FILE());
KernelHandle CreateKernelFromString(Program& program, const std::string& source, const dojix::Cores& cores,
                                    const std::variant<DataMovementConfig, ComputeConfig>& config);

// As on a card, a core's count of arguments never changes, and the common ones are set only once.
void SetRuntimeArgs(const Program& program, KernelHandle kernel, const dojix::Cores& cores,
                    ttsl::Span<const uint32_t> args);
inline void SetRuntimeArgs(const Program& program, KernelHandle kernel, const dojix::Cores& cores,
                           std::initializer_list<uint32_t> args) {
  SetRuntimeArgs(program, kernel, cores, std::span(args.begin(), args.size()));
}
void SetRuntimeArgs(const Program& program, KernelHandle kernel, const std::vector<CoreCoord>& cores,
                    const std::vector<dojix::Words>& args);
void SetCommonRuntimeArgs(const Program& program, KernelHandle kernel, ttsl::Span<const uint32_t> args);
inline void SetCommonRuntimeArgs(const Program& program, KernelHandle kernel, std::initializer_list<uint32_t> args) {
  SetCommonRuntimeArgs(program, kernel, std::span(args.begin(), args.size()));
}
RuntimeArgsData& GetRuntimeArgs(const Program& program, KernelHandle kernel, const CoreCoord& core);
// By x, and then by y.
std::vector<std::vector<RuntimeArgsData>>& GetRuntimeArgs(const Program& program, KernelHandle kernel);
RuntimeArgsData& GetCommonRuntimeArgs(const Program& program, KernelHandle kernel);

CBHandle CreateCircularBuffer(Program& program, const dojix::Cores& cores, const CircularBufferConfig& config);
const CircularBufferConfig& GetCircularBufferConfig(Program& program, CBHandle handle);
void UpdateCircularBufferTotalSize(Program& program, CBHandle handle, uint32_t total_size);
void UpdateCircularBufferPageSize(Program& program, CBHandle handle, uint8_t index, uint32_t page_size);
void UpdateDynamicCircularBufferAddress(Program& program, CBHandle handle, const Buffer& buffer);
void UpdateDynamicCircularBufferAddressAndTotalSize(Program& program, CBHandle handle, const Buffer& buffer,
                                                    uint32_t total_size);
// Keeps the buffer for as long as the program lives.
void AssignGlobalBufferToProgram(const std::shared_ptr<Buffer>& buffer, Program& program);

// Returns the lowest id that is free on all the cores.
uint32_t CreateSemaphore(Program& program, const std::variant<CoreRange, CoreRangeSet>& cores, uint32_t initial,
                         CoreType type = CoreType::WORKER);

}  // namespace tt::tt_metal

namespace dojix {

// The program as it now is, in the JSON that the runtime reads.
std::string snapshot(const tt::tt_metal::Program& program);
// Returns once its kernels have ended. A fault or a deadlock ends the process, with status 1.
void launch(const std::string& snapshot);

}  // namespace dojix
