"""The circular buffers' model against cases worked by hand, and the RTL at the limits of its parameters."""

import pytest

from dojix.hw.config import CircularBufferConfig
from dojix.hw.tensix.circular_buffer.ports import Op
from dojix.hw.tensix.faults import Cause
from dojix.sim.golden.tensix.circular_buffer import CircularBuffers, Command, Setup, Transfer
from dojix.tb.harness.runner import simulate


@pytest.fixture
def model():
    model = CircularBuffers(CircularBufferConfig())
    assert model.set_up(Setup(buffer=63, base=4096, page_size=1088, pages=3)) is None
    return model


def test_the_counters_wrap_and_the_pointers_carry_on(model):
    model.received[63] = model.acked[63] = 65534
    addresses = [model.run(0, Command(Op.PUSH, 63, 1)).address for _ in range(3)]
    assert addresses == [4096, 5184, 6272]
    assert (model.received[63], model.count(Op.WAIT, 63), model.count(Op.RESERVE, 63)) == (1, 3, 0)
    assert model.pointer(0, Op.PUSH, 63) == 4096


def test_a_pop_ahead_of_its_push_warns_and_is_made_up_for(model):
    verdicts = [model.run(1, Command(Op.POP, 63, 1)), model.run(0, Command(Op.PUSH, 63, 2))]
    assert [verdict.cause for verdict in verdicts] == [Cause.POP_OF_UNPUSHED, Cause.NONE]
    assert model.levels[63] == 1


def test_a_refused_push_changes_nothing(model):
    verdict = model.run(0, Command(Op.PUSH, 63, 1), [Transfer(5183, 5184, fills=True)])
    assert (verdict.cause, verdict.refused) == (Cause.PUSH_WHILE_FILLING, True)
    assert (model.levels[63], model.pointer(0, Op.PUSH, 63)) == (0, 4096)


@pytest.mark.parametrize(("client", "buffer", "pages"), [(5, 0, 1), (0, 64, 1), (0, 0, 65536), (0, 0, -1)])
def test_the_model_refuses_what_no_port_can_carry(model, client, buffer, pages):
    with pytest.raises(ValueError, match="cannot ask"):
        model.run(client, Command(Op.PUSH, buffer, pages))


SHAPES = {
    "least": CircularBufferConfig(buffers=1, clients=1, l1_size=2048, transfers=1),
    "most": CircularBufferConfig(buffers=33, clients=8, l1_size=2 * 1024 * 1024, transfers=32),
}


@pytest.mark.soak
@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_match_the_model(shape, tmp_path):
    outcome = simulate("circular_buffer", SHAPES[shape], folder=tmp_path)
    assert outcome.passed, "\n".join(outcome.failures)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(2, 5))
def test_more_seeds_match_the_model(seed, tmp_path):
    outcome = simulate("circular_buffer", CircularBufferConfig(), seed=seed, folder=tmp_path)
    assert outcome.passed, "\n".join(outcome.failures)
