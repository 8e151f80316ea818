"""A kernel that fits here, but passes one of Blackhole's limits, is named."""

import warnings

import pytest

from dojix.sim import metal

ARRAYS = """
[[gnu::noinline]] static void work() {
    volatile uint32_t on_stack[STACK / 4];
    on_stack[my_x[0]] = 1;
}
void kernel_main() {
    static volatile uint32_t variables[VARIABLES / 4];
    variables[my_x[0]] = 1;
    work();
}
"""
MULTICAST = """
void kernel_main() {
    const auto x = [](int n) { return get_arg_val<uint32_t>(n); };
    if (x(0) == 0) return;
    const uint32_t flag = get_semaphore(0);
    noc_semaphore_set_multicast(flag, get_noc_multicast_addr(x(0), 0, x(1), 0, flag), 2);
    noc_async_write_barrier();
}
"""


@pytest.fixture(scope="module")
def device(metal_device):
    return metal_device((3, 1))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "arrays.cpp").write_text(ARRAYS)
    (folder / "multicast.cpp").write_text(MULTICAST)
    return folder


def warnings_of(device, program):
    with warnings.catch_warnings(action="ignore", category=metal.DeviceWarning):
        return device.run(program).warnings


@pytest.mark.parametrize(
    ("role", "variables", "stack", "fits"),
    [("compute", 2000, 1900, True), ("compute", 2000, 2200, False), ("reader", 4200, 2200, True)],
)
def test_variables_and_stack_share_a_compute_processors_4_kib(device, folder, role, variables, stack, fits):
    program = metal.Program()
    getattr(program, role)(folder / "arrays.cpp", (0, 0), defines={"VARIABLES": variables, "STACK": stack})
    found = warnings_of(device, program)
    assert len(found) == (0 if fits else 1)
    assert all(each.endswith("[RAM_LIMIT]") and "4,096 bytes of RAM" in each for each in found)


@pytest.mark.parametrize(("own", "common", "fits"), [(341, 0, True), (300, 42, False)])
def test_a_kernel_has_341_arguments_with_the_common_ones(device, folder, own, common, fits):
    program = metal.Program()
    program.reader(folder / "multicast.cpp", (0, 0), runtime_args=[0] * own, common_runtime_args=[0] * common)
    found = warnings_of(device, program)
    assert ["342 run-time arguments" in each for each in found] == [True] * (not fits)


@pytest.mark.parametrize("swapped", [False, True])
def test_swapped_corners_are_named_where_they_reach_the_same_cores(device, folder, swapped):
    xs = [device.noc_coordinates((x, 0)).x for x in (2, 1)]
    program = metal.Program()
    program.semaphore(device.cores, 1)
    program.writer(folder / "multicast.cpp", (0, 0), runtime_args=xs[::-1] if swapped else xs)
    found = warnings_of(device, program)
    assert ["greater x and y first [SWAPPED_CORNERS]" in each for each in found] == [True] * swapped


def test_an_empty_kernel_is_within_every_limit(device, tmp_path):
    (tmp_path / "empty.cpp").write_text("void kernel_main() {}")
    program = metal.Program()
    program.compute(tmp_path / "empty.cpp", (0, 0))
    assert warnings_of(device, program) == []
