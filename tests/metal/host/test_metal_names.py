"""Arguments, buffers, tensors, semaphores and scratchpads that a kernel knows by name."""

from pathlib import Path

import numpy as np
import pytest

from dojix.sim import metal
from dojix.sim.metal import CoreRange, Sharding
from dojix.sim.metal.build import image

KERNELS = Path(__file__).parents[2] / "fixtures/metal/names"
EVERYTHING, ENTRY = KERNELS / "everything.cpp", KERNELS / "entry.cpp"
CORE, CORES = (0, 0), CoreRange((0, 0), (1, 0))
PAGES = np.arange(64, dtype=np.uint32).reshape(4, 16)


@pytest.fixture
def device(metal_device):
    with metal_device((2, 1)) as device:
        yield device


class Everything:
    def __init__(self, device):
        by_rows = {"layout": "row_major", "sharding": Sharding("height", CORES)}
        self.out = device.empty((2, 64), "uint32", **by_rows)
        self.sharded = device.tensor(PAGES + 200, **by_rows)
        self.program = program = metal.Program()
        program.circular_buffer(CORE, pages=1)
        self.pages = program.circular_buffer(CORES, pages=1)
        program.semaphore(CORES)
        self.kernel = program.reader(
            EVERYTHING,
            CORES,
            compile_args=[21, 22],
            named_args={"depth": 3, "no identifier": 4, "default": 0, "NOC_INDEX": 0},
            runtime_args={
                (0, 0): {"first": 5, "second": 6, "varargs": [7, 8]},
                (1, 0): {"varargs": [17, 18], "second": 16, "first": 15},
            },
            common_runtime_args={"shared": 9, "mistake": 0, "varargs": [10]},
            buffers={"pages": self.pages},
            semaphores={"ready": program.semaphore(CORES, 11)},
            tensors={
                "out": self.out,
                "others": [device.buffer(PAGES + 100, 64, memory="l1"), self.sharded],
                "source": device.buffer(PAGES, 64),
            },
            scratchpads={"line": 64, "halves": 10},
        )

    def expected(self, first, second, varargs, source=0):
        line = self.pages.address + self.pages.size
        words = [3, 4, first, second, 9, *varargs, 10, 2, 21, 22, self.pages.address, 1, 11]
        words += [line, 64, line + 64, 5, 5, 1, 1, 1, 1]
        words += [source + 33, source + 49, source + 17, 233, 249, 117, 217, self.sharded.address]
        return [*words, *[0] * (48 - len(words)), *(PAGES[3] + source)]


@pytest.mark.parametrize("release", ["0.81", "0.67"])
def test_each_name_gives_what_the_host_bound_to_it(metal_device, release):
    with metal_device((2, 1), release=release) as device:
        scene = Everything(device)
        assert not device.run(scene.program).warnings
        assert scene.out.numpy().tolist() == [scene.expected(5, 6, [7, 8]), scene.expected(15, 16, [17, 18])]
        assert scene.program.circular_buffer(CORE, pages=1).address == scene.pages.address + 2048 + 128


def test_values_change_between_runs_and_nothing_is_compiled(device, monkeypatch):
    jobs = set()
    compile_kernel = image.compile_kernel
    monkeypatch.setattr(
        image, "compile_kernel", lambda job, files: jobs.add(job) or compile_kernel(job, files)
    )
    scene = Everything(device)
    device.run(scene.program)
    before = set(jobs)
    scene.kernel.set_runtime_args({"second": 50})
    scene.kernel.set_runtime_args({(1, 0): [1, 2]})
    scene.kernel.set_tensors({"source": device.buffer(PAGES + 1000, 64)})
    device.run(scene.program)
    expected = [scene.expected(5, 50, [7, 8], 1000), scene.expected(15, 50, [1, 2], 1000)]
    assert scene.out.numpy().tolist() == expected
    assert jobs == before


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (1, r"everything.cpp:18 .*fails an assertion"),
        (2, r"everything.cpp:19 .*reads vararg 2, but the host gave it 2"),
        (3, r"everything.cpp:20 .*reads common vararg 1, but the host gave it 1"),
        (4, r"everything.cpp:21 .*fails an assertion"),
        (5, r"everything.cpp:57 .*fails an assertion"),
    ],
)
def test_an_index_past_the_end_is_named(device, mistake, message):
    scene = Everything(device)
    scene.kernel.set_common_runtime_args({"mistake": mistake})
    with pytest.raises(metal.Fault, match=message):
        device.run(scene.program)


def test_a_transfer_that_overruns_a_scratchpad_is_named(device):
    scene = Everything(device)
    scene.kernel.set_common_runtime_args({"mistake": 6})
    with pytest.warns(metal.DeviceWarning, match=r":58 .*overwrites 6 bytes past the end of scratch::halves"):
        device.run(scene.program)


def test_an_entry_function_gets_its_parameters_by_name(device):
    out, program = device.buffer(8, memory="l1"), metal.Program()
    for place, add in enumerate((program.reader, program.compute)):
        kernel = add(
            ENTRY,
            CORES,
            named_args={"negate": place, "scale": 3},
            common_runtime_args={"offset": 100},
            runtime_args={"x": 5 + place, "varargs": [place]},
            tensors={"out": out},
        )
    device.run(program)
    assert out.read(np.int32).tolist() == [115, -118]
    kernel.set_runtime_args({"x": 0})
    with pytest.raises(metal.Fault, match=r"entry.cpp:8 .*fails an assertion"):
        device.run(program)


def test_named_args_alone_leave_the_name_args_free(device, tmp_path):
    (path := tmp_path / "k.cpp").write_text(
        "uint32_t args = 2, tensor = 3;\n"
        "void kernel_main() { DPRINT << args * tensor * get_arg(args::factor) << ENDL(); }\n"
    )
    program = metal.Program()
    program.reader(path, CORE, named_args={"factor": 7, "args": 0})
    assert str(device.run(program).prints[0]).endswith("42")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("TT_KERNEL void f(uint32_t y) {}", "f has the parameter y, but no argument has that name"),
        ("template <uint32_t x> TT_KERNEL void f() {}", "template parameter x, which is not in named_args"),
        ("TT_KERNEL void f(uint32_t) {}", "needs the name of an argument"),
        ("TT_KERNEL int f() {}", "TT_KERNEL must start a definition"),
        ("TT_KERNEL void f() {}\nTT_KERNEL void g() {}", "has 2 TT_KERNEL functions"),
    ],
)
def test_a_wrong_entry_function_is_refused(device, tmp_path, text, message):
    (path := tmp_path / "k.cpp").write_text(text)
    program = metal.Program()
    program.reader(path, CORE, runtime_args={"x": 1})
    with pytest.raises(metal.CompileError, match=f"k.cpp does not build: .*{message}"):
        device.run(program)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runtime_args": {"a; int b": 1}}, r"name 'a; int b', which C\+\+ does not allow"),
        ({"common_runtime_args": {"class": 1}}, "name 'class'"),
        ({"buffers": {"é": 0}}, "name 'é'"),
        ({"scratchpads": {"a\n": 4}}, r"name 'a\\n'"),
        ({"runtime_args": {"a": 1, CORE: [1]}}, r"name \(0, 0\)"),
        ({"runtime_args": {"a": [1]}}, r"runtime_args\['a'\] must be a number"),
        ({"runtime_args": {"varargs": 1}}, "must be a list"),
        ({"runtime_args": {(0, 0): {"a": 1}, (1, 0): {"b": 1}}}, r"argument 'b', but not on \(0,0\)"),
        ({"runtime_args": {"a": 1}, "named_args": {"a": 1}}, "'a' in both named_args and runtime_args"),
        ({"runtime_args": {"a": 1}, "common_runtime_args": {"a": 1}}, "'a' in both runtime_args and common"),
        ({"tensors": [1]}, "tensors must be a dict"),
        ({"tensors": {"a": 4096}}, "must be a device's tensor or a list of them, not a int"),
        ({"buffers": {"a": "b"}}, r"buffers\['a'\]"),
        ({"buffers": {"a": 5}}, "binds 'a' to cb 5, which is on none of its cores"),
        ({"semaphores": {"a": 0}}, "binds 'a' to semaphore 0, which the program does not have"),
        ({"scratchpads": {"a": 0}}, "a size in bytes"),
        ({"scratchpads": {"a": 1_500_000}}, "scratchpad a does not fit L1"),
    ],
)
def test_a_wrong_name_or_binding_is_refused(device, options, message):
    program = metal.Program()
    with pytest.raises(metal.DeviceError, match=message):
        program.reader(ENTRY, CORES, **options)
        device.run(program)


def test_a_bound_tensor_is_checked_at_each_run(device):
    x, program = device.buffer(64), metal.Program()
    kernel = program.reader(ENTRY, CORE, tensors={"out": x})
    with pytest.raises(metal.DeviceError, match="binds no tensor called 'in'"):
        kernel.set_tensors({"in": x})
    x.free()
    with pytest.raises(metal.DeviceError, match="has been freed"):
        device.run(program)
