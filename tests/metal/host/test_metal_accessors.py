"""`accessor_args` and `TensorAccessor`, in both releases' layouts."""

from pathlib import Path

import numpy as np
import pytest

from dojix.sim import metal
from dojix.sim.metal import CoreRange, Sharding

WALK = Path(__file__).parents[2] / "fixtures/metal/accessors/walk.cpp"
CORE = (0, 0)
GRID = CoreRange((0, 0), (1, 1))
ROWS, COLUMNS, PAGE_WORDS = 5, 2, 16
PAGES = np.arange(ROWS * COLUMNS * PAGE_WORDS, dtype=np.uint32).reshape(ROWS * COLUMNS, PAGE_WORDS) + 1000
FIELDS = ("rank", "num_banks", "tensor_shape", "shard_shape", "bank_coords")


@pytest.fixture
def device(metal_device):
    with metal_device((2, 2)) as device:
        yield device


@pytest.fixture
def run_body(device, tmp_path):
    def run(body, on=device, **options):
        (path := tmp_path / "k.cpp").write_text(f"void kernel_main() {{\n{body}\n}}\n")
        program = metal.Program()
        program.reader(path, CORE, **options)
        return on.run(program)

    return run


def printed(run):
    return [int(str(line).split()[-1]) for line in run.prints]


def block_sharded(device):
    """Four shards of three pages by one. The lower two have a page of padding."""
    sharding = Sharding("block", GRID, (3, PAGE_WORDS))
    return device.tensor(PAGES.reshape(ROWS, -1), layout="row_major", sharding=sharding)


def expected_walk(device, tensor):
    first = PAGES[:, 0].tolist()
    words = [tensor.address, 64, *first, PAGES[-1, 1]]
    if not tensor.sharded:
        return [*words, *range(len(PAGES))]
    words += [2, 4, 10, 3, 4, ROWS, COLUMNS, 3, 1, 2, 2]
    words += [x << 8 | y for x, y in map(device.noc_coordinates, GRID)]
    shards = [[0, 2, 4], [1, 3, 5], [6, 8], [7, 9]]
    for shard, ids in enumerate(shards):
        words += [shard == 0, first[ids[0]]]
        words += [word for place, id in enumerate(ids) for word in (id, shard, place, first[id])]
    return [*words, *range(len(PAGES)), *(ids[0] for ids in shards), first[3], first[7], 1, 1]


def check_walk(device, forms, page_size=""):
    split = [tensor.split_accessor_args(*runtime) for tensor, runtime in forms]
    out, line = device.buffer(8192, memory="l1"), device.buffer(128, memory="l1")
    program = metal.Program()
    program.reader(
        WALK,
        CORE,
        compile_args=[word for each in split for word in each.compile_args],
        common_runtime_args=[word for each in split for word in each.common_runtime_args],
        runtime_args=[out, line, len(PAGES), *(tensor for tensor, _ in forms)],
        defines={"TENSORS": len(forms), "PAGE_SIZE": page_size},
    )
    assert not device.run(program).warnings
    expected = [word for tensor, _ in forms for word in expected_walk(device, tensor)]
    assert out.read(np.uint32)[: len(expected) + 1].tolist() == [*expected, 0]


def test_an_accessor_finds_every_page_whichever_fields_come_at_run_time(device):
    sharded, dram, l1 = block_sharded(device), device.buffer(PAGES, 64), device.buffer(PAGES, 64, memory="l1")
    runtime = [(), FIELDS, ("tensor_shape",), ("bank_coords",)]
    check_walk(device, [(dram, ()), (l1, ("page_size",)), *((sharded, each) for each in runtime)])


def test_an_accessors_type_says_what_is_known_at_compile_time(device, run_body):
    sharded = block_sharded(device)
    forms = [(device.buffer(64), ()), (sharded, ()), (sharded, ("shard_shape",)), (sharded, ("rank",))]
    words, body = [], ""
    for tensor, runtime in forms:
        body += f"""{{
            using Spec = decltype(TensorAccessor(TensorAccessorArgs<{len(words)}, 0>(), 0))::DSpec;
            DPRINT("{{}} {{:d}}{{:d}}{{:d}}\\n", Spec::rank_ct, Spec::tensor_shape_static,
                   Spec::shard_shape_static, Spec::is_static);
        }}"""
        words += tensor.split_accessor_args(*runtime).compile_args
    assert run_body(body, compile_args=words).prints == ["0 000", "2 111", "2 100", "0 000"]


def test_the_older_release_has_its_own_layout(metal_device):
    with metal_device((2, 2), release="0.67") as device:
        sharded, dram = block_sharded(device), device.buffer(PAGES, 64)
        assert dram.accessor_args == [2]
        assert sharded.accessor_args[:7] == [1, 2, 4, ROWS, COLUMNS, 3, 1]
        check_walk(device, [(dram, ()), (sharded, ()), (sharded, ("num_banks",))], ", 64")


def test_the_words_are_those_of_metalium(device):
    sharded = block_sharded(device)
    assert device.buffer(100).accessor_args == [2, 128]
    assert device.buffer(100, memory="l1").split_accessor_args("page_size", "rank") == ([128], [112])
    assert sharded.accessor_args[:8] == [1, 64, 2, 4, ROWS, COLUMNS, 3, 1]
    assert sharded.split_accessor_args("rank") == (
        [1 | 4 | 16 | 32, 64, 4, *sharded.accessor_args[8:]],
        [2, ROWS, COLUMNS, 3, 1],
    )
    for field, message in (("page_size", "only of an interleaved tensor"), ("shape", "unknown field")):
        with pytest.raises(metal.DeviceError, match=message):
            sharded.split_accessor_args(field)


@pytest.mark.parametrize("release", ["0.70", 0.67, None, ["0.67"]])
def test_another_release_is_refused(release):
    with pytest.raises(metal.DeviceError, match=r"release must be the string '0\.67' or '0\.81'"):
        metal.Device(release=release)


def test_tuples_contiguous_shards_and_a_distribution_made_by_hand(device, run_body):
    """The last tensor has four shards of a page, in runs of two on the banks (1,2) and (3,4)."""
    body = """
    const auto tensors = make_tensor_accessor_tuple(make_tensor_accessor_args_tuple<2, 0>(), 0);
    for (const auto& each : make_abstract_tensor_accessor_wrappers(tensors)) {
      DPRINT << uint32_t(each.get_noc_addr(4)) << ENDL();
    }
    const auto interleaved = tensor_accessor::make_interleaved_dspec<true>();
    const TensorAccessor by_hand(interleaved, get_arg_val<uint32_t>(0), 64);
    DPRINT << uint32_t(by_hand.get_noc_addr(5) == std::get<0>(tensors).get_noc_addr(5)) << ENDL();
    const auto runs = TensorAccessor(TensorAccessorArgs<4>(), 0);
    for (uint32_t id = 0; id < 4; id++) {
      const uint64_t expected = get_noc_addr(id < 2 ? 1 : 3, id < 2 ? 2 : 4, id % 2 * 32);
      DPRINT << uint32_t(runs.get_noc_addr(id) == expected) << ENDL();
    }"""
    a, b = device.buffer(640, 64), device.buffer(480, 48, memory="l1")
    runs = [1, 32, 1, 2 | 1 << 31, 4, 1, 0x0304_0102]
    run = run_body(body, compile_args=[*a.accessor_args, *b.accessor_args, *runs], runtime_args=[a, b])
    assert printed(run) == [a.address + 64, b.address + 48, 1, 1, 1, 1, 1]


def test_whole_shards_move_and_iterators_step(device, run_body):
    """Shard 0 has pages 0, 1, 3 and 4 of a tensor three wide. Shard 1 has 2 and 5, each before padding."""
    body = """
    const auto tensors = make_tensor_accessor_tuple(make_tensor_accessor_args_tuple<2, 2>(), 0, 0);
    const auto& [source, target] = tensors;
    for (uint32_t shard = 0; shard < 2; shard++) {
      noc_async_read_shard(shard, source, get_arg_val<uint32_t>(2));
      noc_async_read_barrier();
      noc_async_write_shard(shard, target, get_arg_val<uint32_t>(2));
      noc_async_write_barrier();
    }
    const auto pages = source.pages(1, 5);
    auto page = pages.cbegin();
    const uint32_t before = (page++)->page_id();
    const auto padded = source.shard_pages(1);
    for (const uint32_t value : std::initializer_list<uint32_t>{
             before, page.page_id(), page[2].page_id(), page < pages.cend(), page + 9 == pages.end(),
             (padded.begin() + 1).page_id(), source.is_local_page(4), source.is_local_page(5),
             source.is_local_bank(my_x[0], my_y[0]), source.is_local_addr(source.get_noc_addr(2))}) {
      DPRINT << value << ENDL();
    }"""
    values = np.arange(64 * 96, dtype=np.int32).reshape(64, 96)
    sharding = Sharding("width", CoreRange((0, 0), (1, 0)), (64, 64))
    source, target = (device.tensor(each, sharding=sharding) for each in (values, 0 * values))
    run = run_body(
        body,
        compile_args=[4096, 4096, *source.accessor_args, *target.accessor_args],
        runtime_args=[source, target, device.buffer(4 * 4096, memory="l1")],
    )
    assert printed(run) == [1, 2, 4, 1, 1, 5, 1, 0, 1, 0]
    assert np.array_equal(target.numpy(), values)


def test_the_older_generators_step_as_on_a_card(device, run_body):
    """Page 4 is the second of its bank. A card's fast generator knows neither TF32 nor signed bytes."""
    body = """
    using enum DataFormat;
    for (const DataFormat format : {Float16_b, Bfp4_b, UInt8, Int32, Tf32, Int8}) {
      DPRINT << uint32_t(InterleavedAddrGenFast<true>{0, 1, format}.get_noc_addr(4)) << ENDL();
    }
    DPRINT << InterleavedAddrGenFast<true, 32>{0, 1, Bfp8_b}.get_addr(4, 1, 0) << ENDL();
    DPRINT << InterleavedAddrGen<true>{128, 100}.get_addr(9, 2, 1, 3) << ENDL();
    DPRINT << InterleavedPow2AddrGen<false>{128, 3}.get_addr(9, 2, 1) << ENDL();"""
    assert printed(run_body(body)) == [2048, 576, 1024, 4096, 1088, 1088, 48, 128 + 256 + 3, 128 + 32]


def test_a_sharded_accessor_steps_by_the_size_that_it_is_given(device, run_body):
    body = """const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0), 24);
    DPRINT << uint32_t(tensor.get_noc_addr(get_arg_val<uint32_t>(1))) << ENDL();"""
    x = device.empty((4, 12), layout="row_major", sharding=Sharding("height", CORE))
    assert printed(run_body(body, compile_args=x.accessor_args, runtime_args=[0, 1])) == [24]
    assert printed(run_body(body, compile_args=x.accessor_args, runtime_args=[x, 0])) == [x.address]
    with pytest.warns(metal.DeviceWarning, match=r"k.cpp:3.*other than 32 bytes. Its pages of 24"):
        run_body(body, compile_args=x.accessor_args, runtime_args=[x, 1])


def test_a_kernel_that_counts_one_word_for_a_tensor_is_told_of_the_release(device, metal_device, run_body):
    second = "DPRINT << uint32_t(TensorAccessorArgs<1>().is_dram) << ENDL();"
    after = "constexpr uint32_t count = get_compile_time_arg_val(2);\nDPRINT << count << ENDL();"

    def arguments(device):
        return [*device.buffer(64).accessor_args, *device.buffer(64).accessor_args, 7]

    with pytest.raises(metal.CompileError, match=r'inside another tensor.*release="0\.67"'):
        run_body(second, compile_args=arguments(device))
    with pytest.warns(metal.DeviceWarning, match=r'k.cpp:1 .* compile-time argument 2.*release="0\.67"'):
        run_body(after, compile_args=arguments(device))
    with metal_device((2, 2), release="0.67") as older:
        assert printed(run_body(second + after, older, compile_args=arguments(older))) == [1, 7]
        with pytest.raises(metal.CompileError, match="accessor_args have no page size"):
            run_body("TensorAccessor(TensorAccessorArgs<0>(), 0).get_noc_addr(0);", older, compile_args=[2])
