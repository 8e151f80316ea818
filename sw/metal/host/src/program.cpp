#include <dojix/program.hpp>

#include <deque>
#include <filesystem>

#include "runtime.hpp"

namespace dojix {

using namespace tt::tt_metal;

struct Kernel {
  std::string source;
  CoreRangeSet cores;
  std::variant<DataMovementConfig, ComputeConfig> config;
  std::map<CoreCoord, Words> args = {};
  Words common_args = {};
  // Of those two. `views` covers the bounding box of `cores`.
  std::vector<std::vector<RuntimeArgsData>> views = {};
  RuntimeArgsData common_view = {};
};

// The deques keep each element in place, as users hold references to them.
struct Plan {
  std::deque<Kernel> kernels;
  std::deque<std::pair<CoreRangeSet, CircularBufferConfig>> circular_buffers;
  std::vector<std::tuple<uint32_t, CoreRangeSet, uint32_t>> semaphores;  // Each one's id, cores and initial value.
  std::vector<std::shared_ptr<Buffer>> kept_buffers;
};

namespace {

std::string& root_dir() {
  static std::string folder;
  return folder;
}

// Where Metalium looks for a kernel, in its order.
std::vector<std::string> kernel_folders() {
  const auto variable = [](const char* name) { return std::string(std::getenv(name) ? std::getenv(name) : ""); };
  std::vector<std::string> folders;
  for (const std::string& folder : {std::string("."), variable("TT_METAL_KERNEL_PATH"), root_dir(),
                                    variable("TT_METAL_RUNTIME_ROOT"), variable("TT_METAL_HOME")}) {
    if (!folder.empty()) folders.push_back(std::filesystem::absolute(folder));
  }
  return folders;
}

Kernel& kernel_of(const Program& program, KernelHandle handle) {
  auto& kernels = program.plan().kernels;
  require(handle < kernels.size(), "the program has no kernel with the handle {}", handle);
  return kernels[handle];
}

CircularBufferConfig& config_of(const Program& program, CBHandle handle) {
  auto& buffers = program.plan().circular_buffers;
  require(handle < buffers.size(), "the program has no circular buffer with the handle {}", handle);
  return buffers[handle].second;
}

KernelHandle add_kernel(Program& program, Kernel kernel) {
  if (!corerange_to_cores(kernel.cores).empty()) {
    const CoreCoord last = kernel.cores.bounding_box().end_coord;
    kernel.views.assign(last.x + 1, std::vector<RuntimeArgsData>(last.y + 1));
  }
  program.plan().kernels.push_back(std::move(kernel));
  return program.plan().kernels.size() - 1;
}

Json options_of(const DataMovementConfig& config) {
  return {{"processor", magic_enum::enum_name(config.processor)}, {"noc", int{config.noc}}};
}

Json options_of(const ComputeConfig& config) {
  std::vector<std::string_view> modes;
  for (const UnpackToDestMode mode : config.unpack_to_dest_mode) modes.push_back(magic_enum::enum_name(mode));
  return {{"math_fidelity", magic_enum::enum_name(config.math_fidelity)},
          {"fp32_dest_acc_en", config.fp32_dest_acc_en},
          {"dst_full_sync_en", config.dst_full_sync_en},
          {"unpack_to_dest_mode", modes},
          {"bfp8_pack_precise", config.bfp8_pack_precise},
          {"math_approx_mode", config.math_approx_mode}};
}

Json described(const Kernel& kernel) {
  const auto all_options = [](const auto& config) {
    Json options = options_of(config);
    options["compile_args"] = config.compile_args;
    options["named_args"] = config.named_compile_args;
    options["defines"] = config.defines;
    return options;
  };
  return {{"source", kernel.source},
          {"cores", kernel.cores},
          {"is_compute", std::holds_alternative<ComputeConfig>(kernel.config)},
          {"options", std::visit(all_options, kernel.config)},
          {"runtime_args", kernel.args},
          {"common_runtime_args", kernel.common_args}};
}

Json described(const CoreRangeSet& cores, const CircularBufferConfig& config) {
  Json indices = Json::array();
  for (const uint8_t index : config.buffer_indices()) {
    indices.push_back({{"index", index},
                       {"format", magic_enum::enum_name(*config.data_formats()[index])},
                       {"page_size", *config.page_sizes()[index]},
                       {"tile", config.tiles()[index].value_or(Tile()).get_tile_shape()}});
  }
  return {
      {"cores", cores}, {"size", config.total_size()}, {"buffer", or_null(config.buffer_id())}, {"indices", indices}};
}

}  // namespace

std::string snapshot(const Program& program) {
  const Plan& plan = program.plan();
  Json kernels = Json::array(), buffers = Json::array(), semaphores = Json::array();
  for (const Kernel& kernel : plan.kernels) kernels.push_back(described(kernel));
  for (const auto& [cores, config] : plan.circular_buffers) buffers.push_back(described(cores, config));
  for (const auto& [id, cores, initial] : plan.semaphores)
    semaphores.push_back({{"cores", cores}, {"initial", initial}});
  return as_text({{"kernels", kernels}, {"circular_buffers", buffers}, {"semaphores", semaphores}});
}

void launch(const std::string& snapshot) { call("launch", Json::object(), std::as_bytes(std::span(snapshot))); }

}  // namespace dojix

namespace tt::tt_metal {

CircularBufferConfig::CircularBufferConfig(uint32_t total_size, const std::map<uint8_t, DataFormat>& formats)
    : total_size_(total_size) {
  for (const auto& [number, format] : formats) index(number).set_data_format(format);
}

CircularBufferConfig::Builder CircularBufferConfig::index(uint8_t index) {
  dojix::require(index < NUM_CIRCULAR_BUFFERS, "there is no cb {}: the last is {}", index, NUM_CIRCULAR_BUFFERS - 1);
  indices_.insert(index);
  return {*this, index};
}

void CircularBufferConfig::check_has(uint8_t index) const {
  dojix::require(indices_.contains(index), "this CircularBufferConfig has no cb {}: its indices are {}", index,
                 indices_);
}

CircularBufferConfig& CircularBufferConfig::set_page_size(uint8_t index, uint32_t page_size) {
  check_has(index);
  page_sizes_[index] = page_size;
  return *this;
}

CircularBufferConfig& CircularBufferConfig::set_tile_dims(uint8_t index, const Tile& tile) {
  check_has(index);
  tiles_[index] = tile;
  return *this;
}

CircularBufferConfig& CircularBufferConfig::set_globally_allocated_address(const Buffer& buffer) {
  address_ = buffer.address();
  buffer_id_ = buffer.unique_id();
  return *this;
}

uint32_t& RuntimeArgsData::at(size_t index) const {
  dojix::require(index < size(), "there is no run-time argument {}: the kernel was given {}", index, size());
  return data()[index];
}

Program::Program() : plan_(std::make_unique<dojix::Plan>()) {}
Program::Program(Program&&) noexcept = default;
Program& Program::operator=(Program&&) noexcept = default;
Program::~Program() = default;

dojix::Plan& Program::plan() const {
  dojix::require(plan_ != nullptr,
                 "the program has been moved: after add_program, take it from the workload's get_programs()");
  return *plan_;
}

void SetRootDir(const std::string& folder) { dojix::root_dir() = folder; }

KernelHandle CreateKernel(Program& program, const std::string& file, const dojix::Cores& cores,
                          const std::variant<DataMovementConfig, ComputeConfig>& config, const char* caller) {
  const dojix::Json search = {{"name", file}, {"folders", dojix::kernel_folders()}, {"caller", caller}};
  return dojix::add_kernel(program, {dojix::call("find_kernel", search), dojix::as_set(cores), config});
}

KernelHandle CreateKernelFromString(Program& program, const std::string& source, const dojix::Cores& cores,
                                    const std::variant<DataMovementConfig, ComputeConfig>& config) {
  const std::string file = dojix::call("keep_kernel", dojix::Json::object(), std::as_bytes(std::span(source)));
  return dojix::add_kernel(program, {file, dojix::as_set(cores), config});
}

void SetRuntimeArgs(const Program& program, KernelHandle handle, const dojix::Cores& cores,
                    ttsl::Span<const uint32_t> args) {
  dojix::Kernel& kernel = dojix::kernel_of(program, handle);
  for (const CoreCoord& core : corerange_to_cores(dojix::as_set(cores))) {
    dojix::Words& words = kernel.args[core];
    dojix::require(words.empty() || words.size() == args.size(),
                   "{} has {} run-time arguments on {}, and cannot change to {}", kernel.source, words.size(), core,
                   args.size());
    words.resize(args.size());
    std::ranges::copy(args, words.begin());
    if (kernel.cores.contains(core)) kernel.views[core.x][core.y] = {words.data(), words.size()};
  }
}

void SetRuntimeArgs(const Program& program, KernelHandle kernel, const std::vector<CoreCoord>& cores,
                    const std::vector<dojix::Words>& args) {
  dojix::require(cores.size() == args.size(), "SetRuntimeArgs has {} cores, but {} lists", cores.size(), args.size());
  for (size_t n = 0; n < cores.size(); ++n) SetRuntimeArgs(program, kernel, cores[n], args[n]);
}

void SetCommonRuntimeArgs(const Program& program, KernelHandle handle, ttsl::Span<const uint32_t> args) {
  dojix::Kernel& kernel = dojix::kernel_of(program, handle);
  dojix::require(kernel.common_args.empty(),
                 "{} has common run-time arguments already: change them through GetCommonRuntimeArgs", kernel.source);
  kernel.common_args.assign(args.begin(), args.end());
  kernel.common_view = {kernel.common_args.data(), args.size()};
}

RuntimeArgsData& GetRuntimeArgs(const Program& program, KernelHandle handle, const CoreCoord& core) {
  dojix::Kernel& kernel = dojix::kernel_of(program, handle);
  dojix::require(kernel.cores.contains(core), "{} does not run on {}", kernel.source, core);
  return kernel.views[core.x][core.y];
}

std::vector<std::vector<RuntimeArgsData>>& GetRuntimeArgs(const Program& program, KernelHandle kernel) {
  return dojix::kernel_of(program, kernel).views;
}

RuntimeArgsData& GetCommonRuntimeArgs(const Program& program, KernelHandle kernel) {
  return dojix::kernel_of(program, kernel).common_view;
}

CBHandle CreateCircularBuffer(Program& program, const dojix::Cores& cores, const CircularBufferConfig& config) {
  for (const uint8_t index : config.buffer_indices()) {
    dojix::require(config.data_formats()[index].has_value(), "cb {} has no data format", index);
    dojix::require(config.page_sizes()[index].has_value(), "cb {} has no page size: call set_page_size", index);
  }
  program.plan().circular_buffers.emplace_back(dojix::as_set(cores), config);
  return program.plan().circular_buffers.size() - 1;
}

const CircularBufferConfig& GetCircularBufferConfig(Program& program, CBHandle handle) {
  return dojix::config_of(program, handle);
}

void UpdateCircularBufferTotalSize(Program& program, CBHandle handle, uint32_t total_size) {
  dojix::config_of(program, handle).set_total_size(total_size);
}

void UpdateCircularBufferPageSize(Program& program, CBHandle handle, uint8_t index, uint32_t page_size) {
  dojix::config_of(program, handle).set_page_size(index, page_size);
}

void UpdateDynamicCircularBufferAddress(Program& program, CBHandle handle, const Buffer& buffer) {
  dojix::config_of(program, handle).set_globally_allocated_address(buffer);
}

void UpdateDynamicCircularBufferAddressAndTotalSize(Program& program, CBHandle handle, const Buffer& buffer,
                                                    uint32_t total_size) {
  dojix::config_of(program, handle).set_globally_allocated_address_and_total_size(buffer, total_size);
}

void AssignGlobalBufferToProgram(const std::shared_ptr<Buffer>& buffer, Program& program) {
  program.plan().kept_buffers.push_back(buffer);
}

// The runtime chooses ids by the same rule, and refuses one too many.
uint32_t CreateSemaphore(Program& program, const std::variant<CoreRange, CoreRangeSet>& where, uint32_t initial,
                         CoreType type) {
  dojix::require(type == CoreType::WORKER, "only a worker core has semaphores");
  const CoreRangeSet cores = dojix::as_set(where);
  std::set<uint32_t> taken;
  for (const auto& [id, others, value] : program.plan().semaphores) {
    if (cores.intersects(others)) taken.insert(id);
  }
  uint32_t id = 0;
  while (taken.contains(id)) ++id;
  program.plan().semaphores.emplace_back(id, cores, initial);
  return id;
}

}  // namespace tt::tt_metal
