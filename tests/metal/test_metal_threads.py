"""A device that threads share, or that a forked child inherits."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from test_metal_host import copy

from dojix.sim import metal
from dojix.sim.metal.machine.grid import GridMachine

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def copies(device, number):
    values = np.full((64, 64), number, np.uint32)
    with device.tensor(values) as x, device.empty(x.shape, "uint32") as out:
        copy(device, x, out)
        return np.array_equal(out.numpy(), values)


def in_child(function):
    """What it returns or raises."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def answer():
        try:
            theirs.send(function())
        except metal.DeviceError as error:
            theirs.send(str(error))

    child = context.Process(target=answer)
    child.start()
    try:
        assert ours.poll(60), "the child hangs"
        return ours.recv()
    finally:
        child.kill()
        child.join()


def test_threads_take_turns(metal_device):
    with metal_device() as device, ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda number: copies(device, number), range(1, 17)))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_forked_child_has_its_own_copy_of_a_device(metal_device, threads):
    with metal_device(threads=threads) as device:
        assert copies(device, 1)
        assert in_child(lambda: copies(device, 2)) is True
        assert copies(device, 3)


def test_a_fork_in_the_middle_of_another_threads_call_is_an_error_in_the_child(metal_device, monkeypatch):
    entered, forked = Event(), Event()
    with metal_device() as device, ThreadPoolExecutor(1) as pool:
        buffer = device.buffer(4)
        monkeypatch.setattr(GridMachine, "load_dram", lambda *_: (entered.set(), forked.wait()))
        writing = pool.submit(buffer.write, b"1234")
        entered.wait()
        try:
            assert "another thread was using the device" in in_child(buffer.read)
        finally:
            forked.set()
        writing.result()
