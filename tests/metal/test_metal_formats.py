"""Values that a format would spoil, and pages that go through a circular buffer of another format."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from dojix.sim import metal

EXP = Path(__file__).parents[2] / "examples/metal/exp"
CORE = (0, 0)
VALUES = np.linspace(-2, 2, 32 * 64).reshape(32, 64)
pytestmark = pytest.mark.filterwarnings("error::dojix.sim.metal.DeviceWarning")


@pytest.fixture
def device(metal_device):
    with metal_device() as device:
        yield device


def tutorial(x, out, first=None, second=None):
    program = metal.Program()
    program.circular_buffer(CORE, 0, 2, first)
    program.circular_buffer(CORE, 16, 2, second)
    program.reader(EXP / "read.cpp", CORE, compile_args=x.accessor_args, runtime_args=[x, x.pages])
    program.compute(EXP / "exp.cpp", CORE, runtime_args=[x.pages])
    program.writer(EXP / "write.cpp", CORE, compile_args=out.accessor_args, runtime_args=[out, out.pages])
    return program


def copy(x, out, format=None):
    """Through a buffer that the tile engine never sees, with the page size of that buffer's format."""
    program, common = metal.Program(), EXP.with_name("common")
    program.circular_buffer(CORE, 0, 2, format)
    for add, file, tensor in ((program.reader, "read.cpp", x), (program.writer, "write.cpp", out)):
        add(common / file, CORE, compile_args=[0, *tensor.accessor_args], runtime_args=[tensor, 0, x.pages])
    return program


def refused(message, kind=metal.DeviceError):
    return pytest.raises(kind, match=re.escape(message))


def warned(message):
    return pytest.warns(metal.DeviceWarning, match=re.escape(message))


@pytest.mark.parametrize(
    ("given", "taken", "line", "action"),
    [
        (
            VALUES,
            "bfloat16",
            "read.cpp",
            "reads a float32 tensor of shape (32, 64) at 0x1000 in DRAM into cb 0",
        ),
        (VALUES.astype(int), "bfloat16", "read.cpp", "int32 tensor"),
        (VALUES.astype(np.float16), "bfloat16", "read.cpp", "reads a float16 tensor"),
        (VALUES.astype(ml_dtypes.bfloat16), "float32", "write.cpp", "writes a float32 tensor"),
    ],
)
def test_the_tile_engine_refuses_a_tensor_of_another_format(device, given, taken, line, action):
    with refused(action, metal.Fault) as caught:
        device.run(tutorial(device.tensor(given), device.empty(VALUES.shape, taken)))
    assert (caught.value.cause, caught.value.file) == ("BAD_FORMAT", line)
    assert "which holds bfloat16" in str(caught.value)


def test_tiles_too_large_for_their_tensor_are_stopped_at_its_end(device):
    with refused("has 2 pages. Every circular buffer on this core has a wider format", metal.Fault):
        device.run(tutorial(device.tensor(VALUES, "bfloat16"), device.empty(VALUES.shape, "bfp8")))


def test_formats_that_agree_run_without_a_word(device):
    bits = VALUES.astype(ml_dtypes.bfloat16).view(np.uint16)
    for x, format in ((device.tensor(VALUES), "float32"), (device.tensor(bits), None)):
        device.run(tutorial(x, out := device.empty(x.shape), format))
        assert np.allclose(out.numpy(), np.exp(VALUES), rtol=0.02)


def test_a_copy_by_the_wrong_size_of_tile_is_refused_or_if_tolerated_warned_of(device):
    program = copy(device.tensor(VALUES), device.empty(VALUES.shape, "float32"))
    with refused("into cb 0, which holds bfloat16", metal.Fault):
        device.run(program)
    with pytest.warns(metal.DeviceWarning) as caught:
        run = device.run(program, tolerate="BAD_FORMAT")
    assert [str(each.message) for each in caught] == run.warnings
    assert {each.filename for each in caught} == {__file__}
    assert sum("[BAD_FORMAT]" in each for each in run.warnings) == 2


def test_a_buffer_that_only_carries_bytes_may_have_any_format(device):
    x, out = device.tensor(VALUES, "float16"), device.empty(VALUES.shape, "float16")
    device.run(copy(x, out))
    assert np.array_equal(out.numpy(), x.numpy())
    with warned("to a bfloat16 tensor of shape (32, 64)"):
        device.run(copy(x, device.empty(x.shape)))


def test_a_buffer_on_a_tensor_of_another_format_is_a_warning(device):
    x, program = device.tensor(VALUES, sharding=metal.Sharding("height", CORE)), metal.Program()
    out = device.empty(x.shape, sharding=metal.Sharding("height", CORE))
    program.circular_buffer(CORE, 0, format="bfloat16", tensor=x, filled=True)
    program.circular_buffer(CORE, 16, tensor=out)
    program.compute(EXP / "exp.cpp", CORE, runtime_args=[2])
    with warned("uses cb 0 as bfloat16, but the tensor that it sits on holds float32"):
        device.run(program)


@pytest.mark.parametrize("format", ["bfp8", "bfp4"])
def test_a_block_float_keeps_its_values_or_refuses_them(device, format):
    values, free = [3.0, 1.0, 2.0], device.free_l1
    for pad in (-np.inf, np.inf, -1e9, np.finfo(np.float32).min, 1000):
        with refused("changes 3 values"):
            device.tensor(values, format, pad=pad, memory="l1")
    with refused("cannot hold a pad of NaN"):
        device.empty(3, format).write(values, np.nan)
    with refused("cannot hold NaN"):
        device.tensor([*values, np.nan], format)
    with refused("a magnitude of inf turns the values beside it into zeros"):
        device.tensor([*values, -np.inf], format)
    assert device.free_l1 == free
    with warned("a magnitude of 1e+09"):
        device.tensor([*values, -1e9], format)
    with warned("a pad of 8 changes 1 value"):
        device.tensor([4.0, 2.0, 1 / 16 if format == "bfp8" else 1.0], format, pad=8)

    assert device.tensor(values, format, pad=-1).numpy().tolist() == values
    whole_blocks = device.tensor(np.full(16, 3.0), format, pad=-np.inf).numpy(padded=True)
    assert whole_blocks[0].tolist() == [3] * 16 + [-np.inf] * 16
    mask = np.triu(np.full((32, 32), -np.inf), 1)
    assert np.array_equal(device.tensor(mask, format).numpy(), mask)


@pytest.mark.parametrize(("value", "format"), [(1e39, "float32"), (3.4e38, "bfloat16"), (70_000, "float16")])
def test_an_overflow_is_a_warning(device, value, format):
    with warned(f"{format} stores 1 value beyond its range, such as {value:g}, as infinite"):
        device.tensor([1, value], format)
    assert device.tensor([np.inf, 1], format, pad=value).numpy().tolist() == [np.inf, 1]


def test_what_a_word_cannot_hold_is_refused(device):
    for message, call in {
        "1e+39 does not fit a float": lambda: device.buffer([1e39]),
        "integers or floats, not complex128": lambda: device.write_l1(CORE, 0, [1j]),
        "a buffer's size must be an integer, not 2048.0": lambda: device.buffer(4096 / 2),
        "which does not fit a float": lambda: device.tensor([1.0], pad=10**400),
        "Int32 cannot hold -inf": lambda: device.tensor([1], pad=-np.inf),
        "initial value must be an integer, not 2.0": lambda: metal.Program().semaphore(CORE, 4 / 2),
    }.items():
        with refused(message):
            call()
    assert device.buffer([ml_dtypes.bfloat16(1.5)]).read(np.float32).tolist() == [1.5]


def test_a_masked_array_is_refused_at_every_way_in(device):
    masked = np.ma.masked_array(np.int32([1, 50]), [False, True])
    for call in (
        lambda: device.tensor(masked),
        lambda: device.empty(2).write(masked),
        lambda: device.buffer(masked),
        lambda: device.buffer(8).write(masked),
        lambda: device.write_l1(CORE, 0, masked),
        lambda: device.write_dram(0, 0, masked),
        lambda: device.tensor([1.0], pad=np.ma.masked),
        lambda: metal.Program().reader(EXP / "read.cpp", CORE, runtime_args=masked),
    ):
        with pytest.raises(metal.DeviceError, match=r"(?i)mask"):
            call()
