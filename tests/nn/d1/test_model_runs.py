"""`Model.run` and `generate`: the report, what stays in DRAM, the host's operators, and bad input."""

import gc

import numpy as np
import pytest
from random_graphs import RandomGraph
from tiny_models import model_of, normal, write_llama

from dojix.hw.config import NodeConfig
from dojix.sim import nn
from dojix.sim.d1 import Device, Dram
from dojix.sim.runtime.errors import DeviceError, DeviceWarning

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.runtime.errors.DeviceWarning")

BACKENDS = ("golden", "rtl")
X = {"x": normal(5, 64)}
WEIGHTS = normal(64, 48) / 8
WEIGHT_BYTES = 2 * WEIGHTS.size


def layer(weights=WEIGHTS):
    return nn.load(model_of("p = MatMul(x, w); y = Relu(p)", X, w=weights))


@pytest.fixture
def node():
    with Device() as device:
        yield device


def test_each_row_has_an_error_and_the_rows_add_up(device):
    """The bias of `d` is fused into another row, `m` is stored only in BF16, and `y` ends in a reduction."""
    body = """
        [first] c = Conv(x, w, b); r = Relu(c); [pool] m = MaxPool <kernel_shape = [2, 2]> (r)
        [main] e = Conv(m, v, b); [down] d = Conv(m, u, b); s = Add(e, d)
        f = Reshape(s, `[8, 9]`); [key] k = MatMul(f, g); t = Transpose(k); [scores] p = MatMul(k, t)
        [top] y = ReduceMax(p, `[1]`)
    """
    inputs = {"x": normal(1, 3, 6, 6)}
    weights = {"w": normal(8, 3, 3, 3), "b": normal(8), "g": normal(9, 4)}
    model = nn.load(model_of(body, inputs, v=normal(8, 8, 1, 1), u=normal(8, 8, 1, 1, seed=1), **weights))
    _, report = model.run(device((2, 1)), inputs)
    *rows, launch = report.operators
    assert {row.name for row in rows} == {"first", "pool", "main", "down", "key", "scores", "top"}
    assert all(0 < row.error < 0.02 for row in rows) and launch.error is None
    assert report.macs == 16 * 8 * 27 + 2 * 9 * 64 + 8 * 9 * 4 + 8 * 8 * 4
    assert report.cycles == sum(row.cycles for row in report.operators) > 0
    assert all(
        row.error is None for row in model.run(Device(), inputs, backend="golden", compare=False)[1].operators
    )


@pytest.mark.parametrize("seed", range(40))
def test_each_row_of_a_random_graph_has_an_error(seed):
    graph = RandomGraph(seed)
    _, report = nn.load(graph.model).run(Device(), graph.inputs, backend="golden")
    assert not [row for row in report.operators if row.error is None]


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_host_runs_an_unsupported_operator_only_if_asked(backend, node):
    body = "p = MatMul(x, w); a = Atan(p); v, i = TopK(a, `[3]`); s = ReduceSum(p, `[1]`); y = Add(v, s)"
    model = nn.load(model_of(body, X, "y i x", w=WEIGHTS))
    with pytest.raises(nn.ModelError, match=r"(?s)Atan.*TopK"):
        model.run(node, X, backend=backend)
    buffer = node.dram_empty((5, 3))
    with pytest.warns(DeviceWarning, match="ran on the host.*Atan, TopK$") as caught:
        outputs, report = model.run(
            node, {"x": node.dram_buffer(X["x"])}, backend=backend, fallback="host", into={"y": buffer}
        )
    assert len(caught) == 1 and [row.kind for row in report.host_operators] == ["Atan", "TopK"]
    wanted = model.reference(X)
    np.testing.assert_allclose(outputs["y"], wanted["y"], atol=0.1)
    np.testing.assert_array_equal(outputs["i"][:, 0], wanted["i"][:, 0], strict=True)
    np.testing.assert_array_equal(outputs["x"], X["x"])
    np.testing.assert_array_equal(buffer.read(), outputs["y"])


@pytest.mark.parametrize("backend", BACKENDS)
def test_inputs_and_outputs_can_be_parts_of_buffers_on_any_port(backend):
    model = layer()
    with Device((1, 2), dram=Dram([0, 1])) as device:
        wanted = model.run(device, X, backend="golden")[0]["y"]
        given = device.dram_buffer(np.pad(X["x"], ((1, 1), (0, 0))), port=1)
        results = device.dram_buffer(np.full((7, 48), -1, np.float32), port=1)
        outputs, _ = model.run(device, {"x": given[1:6]}, into={"y": results[1:6]}, backend=backend)
        np.testing.assert_array_equal(outputs["y"], wanted)
        np.testing.assert_array_equal(results.read(), np.pad(wanted, ((1, 1), (0, 0)), constant_values=-1))


def test_a_buffer_that_does_not_suit_is_refused(node):
    model = nn.load(model_of("y = Neg(x); z = Abs(x); i = ArgMax(x)", X, "y z i"))
    buffer, freed = node.dram_empty((9, 64)), node.dram_empty((5, 64))
    freed.free()
    for inputs, into, message in [
        (X, {"q": buffer}, "no output 'q'"),
        (X, {"y": buffer}, r"'y' is float32 \[5, 64\]"),
        (X, {"y": freed}, "has not been freed"),
        (X, {"y": np.empty((5, 64), np.float32)}, "must be a buffer"),
        (X, {"y": Device().dram_empty((5, 64))}, "this device's DRAM"),
        (X, {"y": buffer[:5], "z": buffer[4:]}, "overlap"),
        (X, {"i": node.dram_empty((1, 64), np.int64)}, "int64, which cannot stay"),
        ({"x": buffer[:5]}, {"y": buffer[:5]}, "overlap"),
        ({"x": freed}, {}, "has not been freed"),
    ]:
        with pytest.raises(nn.ModelError, match=message):
            model.run(node, inputs, into=into)


def test_weights_stay_in_dram_until_their_model_is_gone(node):
    model, empty = layer(), node.dram_free_bytes()
    first, _ = model.run(node, X)
    taken = empty - node.dram_free_bytes()
    assert WEIGHT_BYTES <= taken < 2 * WEIGHT_BYTES
    second, _ = model.run(node, {"x": X["x"][:3]})
    assert empty - node.dram_free_bytes() == taken
    np.testing.assert_array_equal(second["y"], first["y"][:3])
    del model
    gc.collect()
    nn.load(model_of("y = Neg(x)", X)).run(node, X)
    assert node.dram_free_bytes() == empty


def test_a_model_survives_the_end_of_a_scratch_that_it_first_ran_in(node):
    model = layer()
    with node.scratch():
        first, _ = model.run(node, X)
    other = node.dram_buffer(np.full(4 * WEIGHT_BYTES, 0x7F, np.uint8))
    np.testing.assert_array_equal(model.run(node, X)[0]["y"], first["y"])
    assert (other.read() == 0x7F).all()


def test_what_each_run_makes_for_itself_does_not_pile_up_in_dram(node, request):
    gc.collect()
    gc.disable()  # It must not depend on when the collector happens to run.
    request.addfinalizer(gc.enable)
    inputs = {"x": normal(1, 1, 20, 20)}
    body = "p = AveragePool <kernel_shape = [2, 2], pads = [1, 1, 0, 0]> (x); f = Flatten(p)"
    body += "; y = ArgMax <axis = 1> (f)"
    model, free = nn.load(model_of(body, inputs)), []
    for _ in range(4):
        model.run(node, inputs, compare=False)
        free.append(node.dram_free_bytes())
    assert min(free[2:]) >= min(free[:2])


@pytest.mark.parametrize("format", ["cfloat8_143", "cfloat8_152"])
def test_cfloat8_halves_the_weights_and_takes_its_bias_from_them(format, node):
    _, wide = layer().run(node, X)
    for scale in 1, 2**-20:
        _, report = layer(WEIGHTS * scale).run(node, X, format=format)
        assert report.clipped == 0 and report.operators[0].error < (0.04 if "143" in format else 0.08)
        assert wide.operators[0].dram_bytes - report.operators[0].dram_bytes == WEIGHT_BYTES // 2


@pytest.mark.parametrize("mesh", [(1, 1), (2, 2)], ids=["whole K", "split K"])
def test_cfloat8_gives_rows_of_outliers_twice_the_precision(mesh, device):
    """Each row of x picks one row of the weights."""
    weights, inputs = normal(1030, 16), {"x": np.eye(1030, dtype=np.float32)[[3, 1029, 500]]}
    weights[[3, 1029]] *= 30
    model = nn.load(model_of("y = MatMul(x, w)", inputs, w=weights))
    outputs, _ = model.run(device(mesh), inputs, format="cfloat8")
    wanted = inputs["x"] @ weights
    errors = np.linalg.norm(outputs["y"] - wanted, axis=1) / np.linalg.norm(wanted, axis=1)
    assert errors[:2].max() < 2**-8 < errors[2] < 2**-4


@pytest.mark.parametrize(("format", "large"), [("cfloat8", 1e30), ("cfloat8", np.inf), ("bfloat16", 3.4e38)])
def test_clipped_weights_are_counted(format, large):
    weights = WEIGHTS.copy()
    weights[:3, 0] = large
    with pytest.warns(DeviceWarning, match="^3 of the weights do not fit"):
        assert layer(weights).run(Device(), X, format=format, backend="golden")[1].clipped == 3


def test_generate_gives_the_references_tokens_with_the_same_bits_on_both_back_ends(tmp_path):
    write_llama(tmp_path, tie_word_embeddings=False, eos_token_id=None)
    model, text = nn.load(tmp_path), [5, 9, 31]
    with Device((1, 2), dram=Dram([0, 1])) as device:
        golden, rtl = (list(nn.generate(model, device, text, 3, backend=each)) for each in BACKENDS)
    for first, second in zip(golden, rtl, strict=True):
        wanted = model.reference({"input_ids": [text]})["logits"][0, -1]
        assert first.id == second.id == wanted.argmax() and second.report.cycles
        assert all(row.error < 0.05 for row in first.report.operators)
        np.testing.assert_array_equal(first.logits, second.logits)
        np.testing.assert_allclose(first.logits, wanted, atol=0.03 * abs(wanted).max())
        text.append(first.id)
    assert len(text) == 6


def test_generate_stops_at_the_end_of_a_text_and_refuses_what_it_cannot_do(tmp_path, node):
    write_llama(tmp_path, eos_token_id=list(range(50)))
    model = nn.load(tmp_path)
    assert len(list(nn.generate(model, node, [1], 5, backend="golden"))) == 1
    for each, prompt, tokens, message in [
        (layer(), [1], 1, "cannot continue a text"),
        (model, [], 1, "at least one token"),
        (model, [50], 1, "table of 50 rows"),
        (model, [1] * 10, 8, "tokens must be .* 7"),
    ]:
        with pytest.raises((nn.ModelError, DeviceError), match=message):
            nn.generate(each, node, prompt, tokens)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_index_out_of_range_is_refused(backend, node):
    inputs = {"x": np.int64([0, 63])}
    model = nn.load(model_of("i = Add(x, `1`); [rows] y = Gather(w, i)", inputs, w=WEIGHTS))
    with pytest.raises(nn.ModelError, match="rows was given the index 64, but has only 64 items"):
        model.run(node, inputs, backend=backend)


@pytest.mark.parametrize(
    ("rows", "message"), [(256, "needs [0-9,]+ bytes of DRAM"), (40, "does not fit in the DRAM")]
)
def test_a_model_too_large_for_the_dram_is_refused(rows, message):
    inputs = {"x": normal(rows, 1)}
    with Device(dram=Dram(size=8192)) as device:
        with pytest.raises(nn.ModelError, match=message):
            layer(normal(1, 44)).run(device, inputs)


def test_a_device_that_cannot_run_a_model_says_why():
    closed = Device()
    closed.close()
    for device, backend, message in [
        (Device(dram=None), "rtl", "runs from DRAM, and this device has none"),
        (Device(config=NodeConfig(sram_size=32768)), "rtl", "needs 65,536 bytes of each node's SRAM"),
        (closed, "rtl", "closed"),
        (closed, "golden", "closed"),
    ]:
        with pytest.raises(DeviceError, match=message):
            layer().run(device, X, backend=backend)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "d1"}, "runs on a d1.Device, not on str"),
        ({"inputs": {}}, "the input 'x' is missing"),
        ({"inputs": {"x": normal(5, 63)}}, "cannot be multiplied|Incompatible dimensions"),
        ({"format": "float32"}, "format must be 'bfloat16', "),
        ({"backend": "fast"}, "backend must be 'rtl' or 'golden'"),
        ({"fallback": True}, "fallback must be None or 'host'"),
    ],
)
def test_a_bad_argument_is_named(options, message, node):
    with pytest.raises(nn.ModelError, match=message):
        layer().run(**{"device": node, "inputs": X, **options})


@pytest.mark.parametrize("backend", ["rtl", "golden"])
@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("y = Add(a, b)", "needs 17,180,393,472 bytes of DRAM"),
        ("t = Add(a, b); y = ReduceSum(t)", "works on 4,294,967,296 elements"),
    ],
)
def test_a_huge_result_of_small_inputs_is_refused_at_once(body, complaint, backend):
    inputs = {"a": normal(2**16, 1), "b": normal(1, 2**16)}
    with Device() as device, pytest.raises(nn.ModelError, match=complaint):
        nn.load(model_of(body, inputs)).run(device, inputs, backend=backend)
