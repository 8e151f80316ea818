"""A `Device` refuses, or warns of, what would otherwise be a wrong result without a word."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dojix.sim import d1
from dojix.sim.d1.kernels.operands import default_bias
from dojix.sim.golden import formats
from dojix.sim.golden.matmul import matmul

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.d1.DeviceWarning")
E4 = "cfloat8_143"
HERE = "d1_at(0, 0)"


def arrays():
    return np.arange(20, dtype=np.float32), np.ones(20, np.float32), np.ones(20, np.float32)


def kernel(source, statement):
    """The statement is line 3."""
    return source(
        f"void kernel(const float* x, float* y, float* z) {{ y[0] = z[0] = 9; vsplatf(0, 1);\n{statement}\n}}"
    )


@pytest.mark.parametrize(
    ("statement", "where"),
    [
        ("((float*)x)[2] = 2;", "byte 8 of `x`, which points to const"),
        ("vstore_32(0, x, 0);", "byte 0 of `x`, which points to const"),
        (f"dma_push({HERE}, (void*)(x + 19), y, 4, 0, 1);", "byte 76 of `x`, which points to const"),
        ("z[20] = 0;", "past the end of `z`, at byte 80 of its 80"),
        ("z[32] = 0;", "past the end of `z`, at byte 128 of its 80"),
        ("y[-1] = 0;", "before the start of `y`, at byte -4"),
        ("vstore_32(0, z + 5, 0);", "past the end of `z`, at byte 80"),
        ("mstore(0, z, d1_shape(40, 3, 1), D1_FLOAT32);", "past the end of `z`, at byte 80"),
        ("memset(z, 0, 81 + (int)x[0]);", "past the end of `z`, at byte 80"),
        (f"dma_start(d1_rows(d1_pull({HERE}, z, y, 4, 0), 3, 40, 0));", "past the end of `z`, at byte 80"),
    ],
)
def test_a_stray_write_is_a_fault_that_changes_nothing(device, source, statement, where):
    given = arrays()
    with pytest.raises(d1.Fault, match=rf"in kernel at k.c:3\) writes {where}"):
        device().run(kernel(source, statement), *given)
    assert np.array_equal(given, arrays())


def test_an_overrun_of_the_first_buffer_names_it_too(device, source):
    with pytest.raises(d1.Fault, match="out-of-range") as error:
        device().run(source("void kernel(float* y) { y[16] = 1; }"), np.zeros(16, np.float32))
    assert "past the end of `y`" in error.value.__notes__[0]


def test_a_read_only_array_is_not_written(device, source):
    x, y, z = arrays()
    z.flags.writeable = False
    with pytest.raises(d1.Fault, match="byte 0 of `z`, which is a read-only array"):
        device().run(kernel(source, ""), x, y, z)
    assert (y == 1).all()


def test_a_buffer_that_no_argument_names_keeps_its_values(device, source):
    node = device()
    kept = node.buffer(np.full(64, 5, np.float32))
    with pytest.raises(d1.Fault, match="past the end of `y`"):
        node.run(source("void kernel(float* y) { for (int n = 0; n < 64; n++) y[n] = 0; }"), node.empty(16))
    assert (kept.read() == 5).all()


def test_a_row_too_many_is_a_fault(device, source):
    text = "void kernel(float* x, float* y) { for (int row = 0; row <= 8; row++) y[256 * row + 100] = 1; }"
    x, y = np.zeros((2, 8, 256), np.float32)
    with pytest.raises(d1.Fault, match="past the end of `y`, at byte 8,592"):
        device().run(source(text), x, y)


def test_arrays_may_take_all_that_is_free(device, source):
    node = device()
    x, y = np.zeros((2, 1 << 16), np.uint8)
    z = np.zeros(node.free_bytes - x.nbytes - y.nbytes, np.uint8)
    node.run(source("void kernel(char* x, char* y, char* z) { z[0] = 3; }"), x, y, z)
    assert z[0] == 3


def test_a_leap_into_a_buffer_that_no_argument_leads_to_is_warned_of(device, source):
    node = device()
    other, y = node.empty(256), node.empty(256)
    with pytest.warns(d1.DeviceWarning, match="writes byte 176 of .*, which no argument leads to"):
        node.run(source("void kernel(float* y) { y[316] = 1; }"), y)
    text = "void kernel(float* y) { ((float*)OTHER)[1] = 2; }"
    node.run(source(text), y, defines={"OTHER": hex(other.address)})
    assert other.read()[1] == 2


def test_whatever_is_reached_by_a_pointer_that_is_not_const_may_be_written(device, source):
    node = device()
    x, other = node.empty(4), node.empty(4)
    text = "void kernel(const float* x, float* same, float** table) { same[1] = x[0] + 1; table[0][3] = 2; }"
    node.run(source(text), x, x.address + 4, np.array([other.address]))
    assert (x.read().tolist(), other.read().tolist()) == ([0, 0, 1, 0], [0, 0, 0, 2])


@pytest.mark.parametrize(
    "statement", ["y[1] = z[20];", "vload_32(1, z + 20, 0);", f"dma_push({HERE}, y, z + 1, 80, 0, 1);"]
)
def test_a_read_past_the_end_is_a_warning(device, source, statement):
    with pytest.warns(d1.DeviceWarning, match=r"k.c:3\) reads past the end of `z`"):
        device().run(kernel(source, statement), *arrays())


def test_a_whole_vector_may_be_loaded_for_the_last_element(device, source):
    statement = "vload_32(1, z + 19, 0); vlength(1); vstore_32_m(1, y + 19, 0);"
    assert device().run(kernel(source, statement), *arrays()).warnings == ()


def test_an_array_that_other_nodes_change_differently_is_warned_of(device, source):
    pair, y = device((2, 1)), np.zeros(2, np.int32)
    name = source("void kernel(int* y, int spread) { y[spread * node_x()] = 7 + spread; }")
    assert pair.run(name, y, 0).warnings == ()
    with pytest.warns(d1.DeviceWarning, match="other nodes changed `y`"):
        pair.run(name, y, 1)
    assert y.tolist() == [8, 0]


def test_the_gaps_between_buffers_come_out_of_no_buffers_room(device):
    node = device()
    free = node.free_bytes
    for _ in range(40):
        node.empty(64, np.uint8)
    assert node.free_bytes == free - 40 * 64
    node.empty(node.free_bytes, np.uint8)
    assert node.free_bytes == 0


@pytest.mark.parametrize(
    ("type_", "takes_wider"), [("uint8_t", False), ("unsigned char", False), ("char", True), ("void", True)]
)
def test_a_pointer_to_bytes_takes_only_bytes(device, source, type_, takes_wider):
    node, name = device(), source(f"typedef {type_} element; void kernel(const element* p) {{}}")
    for dtype in (np.uint8, np.int8, bool):
        node.run(name, np.ones(4, dtype))
    if takes_wider:
        node.run(name, np.arange(4))
    else:
        with pytest.raises(d1.DeviceError, match="dtype is int64"):
            node.run(name, np.arange(4))


@pytest.mark.parametrize(
    "call",
    [
        lambda node, x: node.softmax(x),
        lambda node, x: node.softmax([x, x]),
        lambda node, x: node.matmul(np.ones((1, 1)), x[np.newaxis]),
        lambda node, x: node.layer_norm(np.ones(3), gain=x),
        lambda node, x: node.buffer(x),
        lambda node, x: node.empty(3, np.float64).write(x),
        lambda node, x: node.run("k.c", x),
        lambda node, x: formats.encode(x, "bfloat16"),
    ],
)
def test_masked_elements_are_refused(device, call):
    with pytest.raises(ValueError, match="masked elements"):
        call(device(), np.ma.masked_array([1.0, 1.0, 50.0], [0, 0, 1]))


def test_an_exit_status_is_given_whole(device, source):
    with pytest.raises(d1.Fault, match="exited with status 256"):
        device().run(source("void kernel(void) { exit(256); }"))


def test_threads_that_share_a_device_each_get_their_own_results(device, source):
    node, name = device(), source("void kernel(long* x) { *x *= 2; }")
    free = node.free_bytes

    def job(n):
        with node.scratch():
            x = node.buffer(np.int64(n))
            product, _ = node.matmul(np.full((2, 2), n), np.eye(2))
            node.run(name, x)
            return int(x.read()), product.tolist()

    with node.scratch(), ThreadPoolExecutor(3) as pool:
        assert list(pool.map(job, range(6))) == [(2 * n, [[n, n]] * 2) for n in range(6)]
    assert node.free_bytes == free


def test_a_device_can_be_sent_to_another_process(device):
    node = device()
    copy, x = pickle.loads(pickle.dumps((node, node.buffer([1, 2]))))
    assert (x.read().tolist(), copy.free_bytes) == ([1, 2], node.free_bytes)


@pytest.mark.parametrize(
    ("largest", "bias"), [(0.25, 17), (1.875, 15), (1.9, 14), (480, 7), (481, 6), (1e-30, 63), (1e30, 0)]
)
def test_the_default_bias_is_the_greatest_that_holds_the_data(largest, bias):
    assert default_bias([-largest, 0, np.inf, np.nan], E4) == bias


def test_the_default_bias_keeps_small_values_and_is_the_models(device):
    probabilities = [[0.5, 2.0**-12, 2.0**-13]]
    c, run = device().matmul(probabilities, [[0], [1], [2]], format=E4)
    assert c.tolist() == matmul(probabilities, [[0], [1], [2]], format=E4).tolist() == [[2.0**-11]]
    assert (run.clipped, run.warnings) == (0, ())


@pytest.mark.parametrize(
    ("values", "options", "clipped", "message"),
    [
        ([-3000, 490], {"format": E4, "bias": 7}, 1, "1 of a's 2 values are too large .* bias 7.* ±480"),
        ([1e6, 1], {"format": E4}, 1, "1 of a's 2 values are too large"),
        ([np.nan, -np.inf, 1], {"format": "cfloat8_152"}, 2, "2 of a's 3 values are NaN or Inf"),
        ([1e39, np.inf], {}, 1, "1 of a's 2 values are too large for bfloat16, and became ±Inf"),
        ([1e-9, 0], {"format": E4, "bias": 7}, 0, "all of a's values are too small"),
    ],
)
def test_what_a_format_cannot_hold_is_counted(device, values, options, clipped, message):
    with pytest.warns(d1.DeviceWarning, match=message):
        _, run = device().matmul([values], np.ones((len(values), 1)), **options)
    assert (run.clipped, len(run.warnings)) == (clipped, 1)


def test_a_convolution_counts_each_operand(device):
    with pytest.warns(d1.DeviceWarning) as caught:
        _, run = device().conv3x3(np.full((1, 2, 2), np.nan), np.full((1, 1, 3, 3), 1e9), format=E4)
    assert [str(warning.message)[:14] for warning in caught] == ["4 of x's 4 val", "9 of weights's"]
    assert run.clipped == 13


def test_a_network_that_outgrows_cfloat8_is_warned_of(device):
    trainer = d1.Trainer(device(), d1.Recipe(sizes=(2, 2), format=E4, batch=16))
    x = np.ones((1, 16, 2))
    with pytest.warns(d1.DeviceWarning, match="32 weights, activations and errors .* were clipped"):
        trainer.fit(x, 1e7 * x, rate=0)
    trainer.fit(x, x, rate=0)
    assert [run.clipped for run in trainer.runs] == [32, 0]


@pytest.mark.parametrize("on_system", [False, True])
def test_what_cannot_fit_is_refused_before_it_is_copied(device, on_system):
    target = d1.System() if on_system else device()
    huge = np.broadcast_to(np.float32(1), (1 << 10, 3, 1 << 15, 1 << 15))
    with pytest.raises(d1.DeviceError, match="bytes of SRAM"):
        target.conv3x3(huge, np.ones((2, 3, 3, 3)), format=E4)
    with pytest.raises(d1.DeviceError, match="bytes of SRAM"):
        target.matmul(np.broadcast_to(1.0, (1 << 20, 1 << 20)), np.broadcast_to(1.0, (1 << 20, 4)), format=E4)
