// Takes the exponential of a matrix, on all cores: dojix metal examples/metal/cpp_host/main.cpp [-- ROWS_OF_TILES]
#include <cmath>
#include <string>
#include <vector>

#include <tt-metalium/bfloat16.hpp>
#include <tt-metalium/distributed.hpp>
#include <tt-metalium/host_api.hpp>
#include <tt-metalium/tensor_accessor_args.hpp>
#include <tt-metalium/tilize_utils.hpp>
#include <tt-metalium/work_split.hpp>

using namespace tt::constants;
using namespace tt::tt_metal;

int main(int argc, char** argv) {
  const uint32_t rows = (argc > 1 ? std::stoi(argv[1]) : 3) * TILE_HEIGHT, columns = 5 * TILE_WIDTH;
  const uint32_t tiles = rows * columns / TILE_HW, tile_size = tt::tile_size(tt::DataFormat::Float16_b);

  auto device = distributed::MeshDevice::create_unit_mesh(0);
  const distributed::ReplicatedBufferConfig whole{.size = tiles * tile_size};
  const distributed::DeviceLocalBufferConfig in_dram{.page_size = tile_size, .buffer_type = BufferType::DRAM};
  auto input = distributed::MeshBuffer::create(whole, in_dram, device.get());
  auto output = distributed::MeshBuffer::create(whole, in_dram, device.get());

  Program program = CreateProgram();
  const auto [count, cores, busier, others, more_tiles, fewer_tiles] =
      split_work_to_cores(device->compute_with_storage_grid_size(), tiles);
  for (const tt::CBIndex index : {tt::c_0, tt::c_16}) {
    CircularBufferConfig config(2 * tile_size, {{index, tt::DataFormat::Float16_b}});
    CreateCircularBuffer(program, cores, config.set_page_size(index, tile_size));
  }
  std::vector<uint32_t> reader_args{tt::c_0}, writer_args{tt::c_16};
  TensorAccessorArgs(*input).append_to(reader_args);
  TensorAccessorArgs(*output).append_to(writer_args);
  const auto reader = CreateKernel(program, "common/read.cpp", cores, ReaderDataMovementConfig(reader_args));
  const auto compute = CreateKernel(program, "exp/exp.cpp", cores, ComputeConfig{});
  const auto writer = CreateKernel(program, "common/write.cpp", cores, WriterDataMovementConfig(writer_args));
  uint32_t first = 0;
  for (const CoreCoord& core : corerange_to_cores(cores)) {
    const uint32_t share = busier.contains(core) ? more_tiles : fewer_tiles;
    SetRuntimeArgs(program, reader, core, {uint32_t(input->address()), first, share});
    SetRuntimeArgs(program, compute, core, {share});
    SetRuntimeArgs(program, writer, core, {uint32_t(output->address()), first, share});
    first += share;
  }
  distributed::MeshWorkload workload;
  workload.add_program(distributed::MeshCoordinateRange(device->shape()), std::move(program));

  const std::vector<bfloat16> x = create_random_vector_of_bfloat16_native(whole.size, 4, /*seed=*/1, /*offset=*/-2);
  std::vector<bfloat16> y;
  auto& queue = device->mesh_command_queue();
  distributed::EnqueueWriteMeshBuffer(queue, input, tilize_nfaces(x, rows, columns));
  distributed::EnqueueMeshWorkload(queue, workload, /*blocking=*/false);
  distributed::EnqueueReadMeshBuffer(queue, y, output);
  y = untilize_nfaces(y, rows, columns);

  for (size_t n = 0; n < x.size(); ++n) {
    const float given = x[n], got = y[n];
    TT_FATAL(is_close(got, std::exp(given), /*rtol=*/0.02f), "exp({}) is not {}", given, got);
  }
  fmt::print("{} values are right, from {} cores\n", y.size(), count);
  return device->close() ? 0 : 1;
}
