"""What a host program prints, how it ends, and that it leaves no process."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from cpp_hosts import DOJIX, REPORT, SMALL, rows


def test_arguments_and_the_exit_status_pass_unchanged(play):
    words = ["--set", "a=1", "b=2", "-g", "--", "two words", ""]
    result = play("echo", *words)
    assert (result.status, rows(result.out)) == (7, [words])


def test_prints_come_in_order_with_the_hosts(play, monkeypatch):
    monkeypatch.setenv("TT_METAL_DPRINT_PREPEND_DEVICE_CORE_RISC", "0")
    assert play("mover", 'DPRINT << "during" << ENDL();').out == "before\nduring\nafter\n"


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("cb_reserve_back(0, 3);", [], r"from_string.cpp:2 on \(0,0\) .*\[NEVER_MET\]"),
        ("cb_wait_front(0, 1);", [], "deadlock at cycle"),
        ("for (volatile int n = 0;; n = n + 1) {}", ["--max-cycles", 500], "limit of 500 cycles"),
        ("cb_pop_front(0, 1);", ["--strict"], r"\[POP_OF_UNPUSHED\]"),
    ],
)
def test_a_failed_run_ends_even_a_host_that_catches_everything(play, body, options, message):
    result = play("caught", f'DPRINT << "so far" << ENDL(); {body}', options=options)
    assert (result.status, result.out) == (1, "0:(x=0,y=0):BR: so far\n")
    assert re.search(f"stopped at cycle .*\ndojix: .*{message}", result.err)


def test_a_tolerated_fault_is_a_warning(play):
    body = 'DPRINT << "so far" << ENDL(); cb_pop_front(0, 1);'
    result = play("mover", body, options=["--strict", "--tolerate", "pop_of_unpushed"])
    assert result.status == 0
    assert re.fullmatch(rf"dojix: warning: .*\[POP_OF_UNPUSHED\]\n{REPORT}", result.err)


def test_a_kernel_that_does_not_compile_throws(play):
    assert re.match(r"caught: from_string.cpp does not build:(?s:.*)lost", play("caught", "lost();").out)


def test_a_failed_assertion_gives_its_line_and_keeps_the_output(play):
    result = play("fatal", "x")
    assert (result.status, result.out) == (1, "before\n")
    assert re.fullmatch(
        r"dojix: .*endings.cpp:\d+: TT_FATAL\(.* == 5\) failed: it has 1 arguments\n", result.err
    )


def test_a_crash_is_reported_as_a_shell_would(play):
    result = play("crash")
    assert result.status == 128 + signal.SIGSEGV
    assert "the host program died: Segmentation fault" in result.err


def test_a_forked_child_cannot_disturb_its_parents_device(play):
    result = play("forks")
    assert result.out == "1 64\n"
    assert "not one that it forked" in result.err


def test_the_death_of_the_host_stops_its_run(play):
    assert (
        play("endless", "killed", options=["--max-cycles", 10**12, "--watchdog", 0]).status
        == 128 + signal.SIGKILL
    )


def members_of_session(session):
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, its_session = status.read_text().rpartition(")")[2].split()[:4]
        except OSError:
            continue
        if int(its_session) == session and state != "Z":
            yield status.parent.name


@pytest.mark.parametrize(
    ("is_alone", "send", "number", "status", "last_words"),
    [
        (False, os.killpg, signal.SIGINT, 130, "dojix: interrupted\n"),
        (True, os.killpg, signal.SIGINT, -signal.SIGINT, ""),
        pytest.param(False, os.kill, signal.SIGTERM, 143, "", marks=pytest.mark.soak),
        pytest.param(False, os.kill, signal.SIGKILL, -signal.SIGKILL, None, marks=pytest.mark.soak),
        pytest.param(True, os.kill, signal.SIGKILL, -signal.SIGKILL, "", marks=pytest.mark.soak),
    ],
)
def test_a_signal_in_mid_run_leaves_no_process(host, is_alone, send, number, status, last_words):
    options = [*SMALL, "--max-cycles", str(10**12), "--watchdog", "0"]
    with subprocess.Popen(
        [host, "endless"] if is_alone else [DOJIX, "metal", host, *options, "--", "endless"],
        env=os.environ | {"DOJIX_METAL_OPTIONS": " ".join(options)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline()
            time.sleep(0.5)
            send(process.pid, number)
            _, errors = process.communicate(timeout=60)
            deadline = time.monotonic() + 10
            while (left := list(members_of_session(process.pid))) and time.monotonic() < deadline:
                time.sleep(0.05)
        finally:
            for member in members_of_session(process.pid):
                os.kill(int(member), signal.SIGKILL)
    assert (process.returncode, left) == (status, [])
    assert last_words is None or re.fullmatch(REPORT + last_words, errors)


def test_a_host_by_itself_reports_a_wrong_option(host):
    environment = os.environ | {"DOJIX_METAL_OPTIONS": "--grid 4"}
    result = subprocess.run([host, "statics"], env=environment, capture_output=True, text=True)
    assert result.returncode == 2
    assert re.fullmatch(r"dojix: DOJIX_METAL_OPTIONS: argument --grid: must be WxH.*\n", result.stderr)
