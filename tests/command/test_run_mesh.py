"""`dojix run` on a whole node, and on a mesh."""

import json
import re
from pathlib import Path

import pytest
import pywellen

from dojix.sim.d1 import mesh, scalar


def program(body):
    """Its first line is line 3 of a.c."""
    Path("a.c").write_text(f"#include <d1.h>\nint main(void) {{\n{body}\n}}\n")
    return "a.c"


def test_the_vector_example_needs_no_option(dojix, root):
    result = dojix("run", root / "examples/vector.c")
    assert (result.status, result.out) == (0, "2475\n")


def test_the_mesh_example_and_its_timeline(dojix, root):
    result = dojix("run", root / "examples/ring.c", "--mesh", "3x2", "--timeline", "ring.json")
    lines = [f"[{n % 3},{n // 3}] sending {n * (n + 1) // 2}" for n in range(6)] + ["[0,0] the total is 15"]
    assert (result.status, result.out.splitlines()) == (0, lines)
    events = json.loads(Path("ring.json").read_text())["traceEvents"]
    assert len({event["pid"] for event in events if event["name"] == "asleep"}) == 6
    assert "multicast to nodes (0, 0) to (2, 1)" in {event["name"] for event in events}
    assert [path.name for path in Path().iterdir()] == ["ring.json"]


@pytest.mark.parametrize(
    ("options", "runner", "threads"),
    [
        ((), scalar, 4),
        (("--set", "threads=2"), scalar, 2),
        (("--set", "sets=2"), mesh, 4),
        (("--set", "d1_node.threads=3"), mesh, 3),
        (("--set", "d1_scalar.threads=2", "--mesh", "1x1"), mesh, 2),
        (("--timeline", "t.json", "--preset", "tiny"), mesh, 2),
    ],
)
def test_a_scalar_program_runs_on_the_core_alone_unless_told(
    dojix, root, monkeypatch, options, runner, threads
):
    def stop(*arguments, **_):
        raise InterruptedError(f"{arguments[-1].threads} threads")

    monkeypatch.setattr(runner, "run", stop)
    assert dojix("run", root / "examples/hello.c", *options).err.endswith(f"dojix: {threads} threads\n")


def test_lines_are_whole_and_the_first_status_counts(dojix):
    body = """for (int n = 0; n < 5; n++) putchar('a' + thread_id());
    if (node_y()) putchar('\\n');
    return node_y() * (7 + thread_id());"""
    result = dojix("run", program(body), "--mesh", "1x2", "--threads", 2)
    assert sorted(result.out.splitlines()) == [f"[0,{y}] {letter * 5}" for y in (0, 1) for letter in "ab"]
    assert result.status == 7


def test_the_trace_marks_nodes_and_spells_their_instructions(dojix):
    name = program("vsplat_64(3, node_x() + 40);\nreturn vread(3, 0);")
    result = dojix("run", name, "--mesh", "2x1", "--trace")
    assert result.status == 40
    assert len(re.findall(r"(?m)^ *\d+ \[\d,0\] t0 ", result.err)) == int(
        re.search(r"(\d+) instr", result.err)[1]
    )
    assert re.search(r"\[1,0\] t0 \w+ main .* vread a0, v3, zero +a0=0x29\n", result.err)
    assert "[0,0]" not in dojix("run", name, "--mesh", "2x1", "--trace", "--node", "1,0").err


def test_a_deadlock_and_a_runaway_share_lines_between_nodes(dojix):
    name = program("if (node_x() || node_y()) mesh_barrier();\nelse while (SPIN);")
    result = dojix("run", name, "--mesh", "3x2", "-DSPIN=0", "--max-cycles", 10**12)
    assert result.status == 1
    assert re.search(
        r"deadlock.*\n  nodes \(1, 0\), \(2, 0\), \(0, 1\) and 2 more, "
        r"thread 0: waits in mesh_barrier.*a.c:3\n",
        result.err,
    )
    result = dojix("run", name, "--mesh", "3x2", "-DSPIN=1", "--max-cycles", 1200)
    assert re.search(r"limit of 1200 cycles.*\n  node \(0, 0\), thread 0: running.* a.c:4\n", result.err)


def test_a_failed_run_keeps_the_earlier_timeline(dojix):
    assert dojix("run", program(""), "--timeline", "t.json").status == 0
    earlier = Path("t.json").read_text()
    result = dojix("run", program("semaphore_wait(0, 1);"), "--timeline", "t.json")
    assert result.status == 1
    assert "t.failed.json" in result.err
    assert Path("t.json").read_text() == earlier
    assert "asleep" in Path("t.failed.json").read_text()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--mesh", "2"), "must be WxH"),
        (("--mesh", "0x2"), "each 1 to 32"),
        (("--mesh", "2x2", "--trace", "--node", "2,0"), "outside the mesh"),
        (("--node", "0,0"), "needs --trace or --waves"),
        (("--mesh", "5x5", "--waves"), "choose them with --node"),
        (("--timeline", "a.c"), "would overwrite"),
        (("--timeline", "."), "not a file"),
        (("--timeline", "none/t.json"), "not a folder"),
    ],
)
def test_a_wrong_call_is_refused(dojix, options, reason):
    result = dojix("run", program(""), *options)
    assert result.status == 2
    assert reason in result.err


@pytest.mark.parametrize("option", ["--timeline", "--save-elf"])
def test_an_option_with_its_file_forgotten_spares_the_next_source(dojix, option):
    Path("b.c").write_text("int b;")
    assert dojix("run", option, "b.c", program("")).status == 2
    assert Path("b.c").read_text() == "int b;"


@pytest.mark.soak
def test_waves_of_one_node_of_a_small_mesh_with_ecc(dojix, root):
    waves = ("--waves", "--node", "1,0", "--window", "600:650", "-o", "out")
    result = dojix(
        "run", root / "examples/ring.c", "--mesh", "2x1", "--preset", "tiny", "--set", "ecc=true", *waves
    )
    assert result.out.endswith("the total is 1\n"), result.err
    assert sorted(path.name for path in Path("out").glob("node_*")) == ["node_1.fst", "node_1.gtkw"]
    now = pywellen.Waveform("out/node_1.fst")["dojix_d1_node.now"]
    assert [value for _, value in now.signal] == list(range(600, 650))
