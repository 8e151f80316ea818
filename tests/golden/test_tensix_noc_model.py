"""The Tensix NoC's addresses and its model, against worked examples."""

import numpy as np
import pytest

from dojix.hw.config import TensixNocConfig
from dojix.hw.tensix.faults import Cause
from dojix.hw.tensix.noc_ports import Op, noc_address
from dojix.sim.golden.tensix.noc import Command, Fault, NocModel

NODES = [(x, y) for x in range(1, 4) for y in range(3)]


@pytest.fixture
def model():
    model = NocModel(TensixNocConfig(l1_size=2048), columns=4, rows=3, nodes=NODES)
    model.l1[1, 1][:] = np.arange(2048) % 251 + 1
    return model


def test_an_address_has_metaliums_layout():
    assert noc_address(3, 5, 0x1234, start=(1, 2)) == 2 << 54 | 1 << 48 | 5 << 42 | 3 << 36 | 0x1234


@pytest.mark.parametrize(
    ("place", "name"), [((64, 0, 0), "x"), ((0, -1, 0), "y"), ((0, 0, 2**36), "address")]
)
def test_an_address_that_does_not_fit_is_refused(place, name):
    with pytest.raises(ValueError, match=f"^{name} must be 0 to"):
        noc_address(*place)


@pytest.mark.parametrize(("noc", "start", "end"), [(0, (0, 1), (2, 2)), (1, (2, 2), (0, 1))])
@pytest.mark.parametrize("loopback", [False, True])
def test_a_multicast_swaps_its_corners_on_noc_1(model, noc, start, end, loopback):
    remote = noc_address(*end, 0x113, start=start)
    command = Command(Op.WRITE, noc, 3, remote, 2, multicast=True, loopback=loopback, num_dests=3 + loopback)
    assert model.run((1, 1), command).fault is None
    reached = {node for node in NODES if model.l1[node][0x113:0x115].tolist() == [4, 5]}
    assert reached == {(2, 1), (1, 2), (2, 2)} | ({(1, 1)} if loopback else set())


def test_an_incongruent_read_does_nothing_or_if_tolerated_gives_wrong_data(model):
    command = Command(Op.READ, local=2, remote=noc_address(1, 1, 0x15), length=2)
    assert model.run((2, 2), command).cause == Cause.INCONGRUENT
    assert not model.l1[2, 2].any()
    model.tolerated = {Cause.INCONGRUENT}
    assert model.run((2, 2), command) == (Cause.NONE, 0, Fault(Cause.INCONGRUENT, command.remote), True)
    assert model.l1[2, 2][:5].tolist() == [0, 0, 0x13, 0x14, 0]


def test_atomics_give_the_old_value(model):
    steps = [(Op.SWAP, 2**32 - 1, 0), (Op.INCREMENT, 3, 0), (Op.COMPARE_SWAP, 9, 1), (Op.COMPARE_SWAP, 7, 2)]
    commands = [
        Command(op, remote=noc_address(3, 0, 8), value=value, compare=compare, fetch=True)
        for op, value, compare in steps
    ]
    assert [model.run((1, 1), command).value for command in commands] == [0, 2**32 - 1, 2, 2]
    assert model.word((3, 0), 8)[0] == 7
