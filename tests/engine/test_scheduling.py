"""The order in which `dojix sim` runs its jobs, and what it says of the time left."""

import os
import time
from threading import Event

import pytest

from dojix.sim.tools.errors import ToolError
from dojix.sim.tools.process import longest_first
from dojix.sim.tools.progress import Countdown


@pytest.fixture
def one_core(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})


def test_the_first_job_runs_while_the_rest_are_made_and_then_the_costliest_goes_first(one_core):
    started, all_made = Event(), Event()

    def first():
        started.set()
        return all_made.wait(30)

    def jobs():
        yield 1, first
        assert started.wait(30)
        yield from ((cost, lambda cost=cost: cost) for cost in (5, 9, 2, 9))
        all_made.set()

    assert list(longest_first(jobs())) == [(0, True), (2, 9), (4, 9), (1, 5), (3, 2)]


def test_an_error_is_raised_without_waiting_for_the_other_jobs(one_core):
    release, ended = Event(), []

    def fail():
        raise ToolError("no compiler")

    with pytest.raises(ToolError, match="no compiler"):
        list(longest_first([(2, fail), (1, lambda: ended.append(release.wait(30)))]))
    assert not ended
    release.set()


def test_the_time_left_follows_the_costs_as_they_are_revised(monkeypatch):
    now = 100
    monkeypatch.setattr(time, "monotonic", lambda: now)
    countdown = Countdown([1, 1, 1])
    countdown.costs[2] = 4
    now = 160
    assert countdown.end(2) == "1 of 3 done in 01:00, about 00:30 left"
    countdown.end(0)
    assert countdown.end(1) == "3 of 3 done in 01:00"
