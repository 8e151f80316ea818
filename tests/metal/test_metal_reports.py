"""What a run tells: its printed lines, its bottleneck, its timeline and its waves."""

import json

import pytest
from metal_scenes import GRID, VALUES, Scenes

from dojix.sim import metal


@pytest.fixture(scope="module")
def scenes(metal_device):
    return Scenes(metal_device(GRID), "prints")


def test_dprint_formats_as_a_stream_does(scenes):
    assert scenes.run("numbers", number=12).prints == [
        "words 12 -12 4294967295",
        f"long {12 << 40} -1",
        "reals 0.1 12 -2.5 1e+100",
        "ff 10|  123",
        "3.14",
        "two lines",
        "on the stack",
    ]


def test_a_line_knows_its_core_and_processor(scenes):
    prints = scenes.run("who", (1, 0)).prints
    expected = {"NoC 0": "NCRISC", "NoC 1": "BRISC", "unpack": "UNPACK", "math": "MATH", "pack": "PACK"}
    assert sorted((line, line.processor.name) for line in prints) == sorted(expected.items())
    assert {line.core for line in prints} == {(1, 0)}
    assert [line.cycle for line in prints] == sorted(line.cycle for line in prints)


def test_slices_of_tiles_and_pages(scenes):
    *rows, page = scenes.run("tiles").prints
    assert [[float(x) for x in row.split()] for row in rows] == VALUES[15:17, 14:20:2].tolist()
    assert [float(x) for x in page.removeprefix("0: ").split()] == VALUES[0, :4].tolist()


@pytest.mark.parametrize(("number", "role"), list(enumerate(["reader", "math", "writer"])))
def test_the_bottleneck_is_the_kernel_that_was_made_slow(scenes, number, role):
    run = scenes.run("slow", number=number)
    *others, greatest = sorted(run.shares.values())
    assert run.bottleneck == role
    assert max(others) < 0.4 < 0.8 < greatest <= 1
    assert f"the bottleneck is the {role}" in str(run)


def test_the_timeline_has_five_processors_the_units_and_the_levels(scenes, tmp_path):
    run = scenes.run("slow", number=1, timeline=(path := tmp_path / "run.json"))
    events = json.loads(path.read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert {name.split()[0] for name in tracks.values()} == {
        *("BRISC", "NCRISC", "UNPACK", "MATH", "PACK"),
        *("unpack", "matrix", "vector", "pack", "buffers"),
    }

    def named(name):
        return [event for event in events if event["name"] == name and event["ph"] != "M"]

    assert len(named("cb_push_back(16)")) == len(named("noc_async_read")) == 8
    assert [event["args"]["at"] for event in named("send")] == [scenes.where("packs")] * 8
    assert [tracks[event["tid"]] for event in named("all reads")] == ["NCRISC read.cpp"]
    assert sum(event["dur"] for event in named("matrix")) == run.matrix_cycles[0, 0] == 8 * 30 * 64
    levels = [event["args"]["pages"] for event in named("cb 0")]
    assert (levels[0], max(levels), levels[-1]) == (0, 4, 0)
    assert all(
        0 <= event["ts"] <= event["ts"] + event["dur"] <= run.cycles for event in events if "dur" in event
    )


def test_a_failed_run_leaves_the_earlier_timeline_whole(scenes, tmp_path):
    before = scenes.run("slow").timeline(tmp_path / "run.json").read_bytes()
    with pytest.raises(metal.CycleLimitError):
        scenes.run("slow", max_cycles=500, timeline=tmp_path / "run.json")
    assert (tmp_path / "run.json").read_bytes() == before
    assert json.loads((tmp_path / "run.failed.json").read_text())["otherData"] == {"last_cycle": 500}


@pytest.mark.soak
def test_waves_change_no_cycle(scenes, tmp_path):
    """A core that can be traced is a second build."""
    run = scenes.run("slow", (1, 0), waves=metal.Waves(tmp_path, start=100, stop=600))
    assert run.cycles == scenes.run("slow", (1, 0)).cycles
    assert run.waves == {(1, 0): tmp_path / "core_1_0.fst"}
    assert run.waves[1, 0].stat().st_size > 10_000
    assert "summary_ncrisc_state" in (tmp_path / "core_1_0.gtkw").read_text()
