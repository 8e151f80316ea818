"""`dojix cache`, and the limit that the cache keeps itself under."""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from dojix.sim.tools import cache, cache_size
from dojix.sim.tools.cache import cached

MB = 1 << 20
USER = """
import os, sys
from dojix.sim.tools.cache import cached
def make(folder):
    (folder / "product").write_bytes(os.urandom(1 << 20))
    (folder / "name").write_text(name)
    if name == "unfinished":
        print(flush=True)
        input()
for name in sys.argv[2:]:
    cached(sys.argv[1], name, "product", make)
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DOJIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("DOJIX_CACHE_SIZE", raising=False)
    return tmp_path / "cache"


def start(*names, kind="builds"):
    """A process that has made or used an entry of 1 MB for each name, and runs until its input is closed."""
    command = [sys.executable, "-c", USER, kind, *names]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"\n"
    return process


def use(*names, kind="builds"):
    with start(*names, kind=kind) as process:
        pass
    assert process.returncode == 0


def held(folder):
    return {path.read_text(): path.parent for path in folder.glob("*/*/name")}


def age(folder, *oldest_first):
    """A file's time is too coarse to order entries that were made one after another."""
    for seconds, name in enumerate(oldest_first, 1):
        os.utime(held(folder)[name] / ".complete", (seconds, seconds))


def write(folder):
    (folder / "product").write_bytes(os.urandom(MB))


def test_it_shows_each_kind_and_adds_up_to_what_du_counts(dojix, folder):
    use("a", "b")
    use("c", kind="tools")
    (folder / "conda").mkdir()
    (folder / "conda/package").hardlink_to(held(folder)["c"] / "product")
    (folder / "mine").write_bytes(os.urandom(3 * MB))
    report = json.loads(dojix("cache", "--json").out)
    assert (report["path"], report["limit"]) == (str(folder), 10 << 30)
    assert {name: kind["entries"] for name, kind in report["kinds"].items() if kind["bytes"]} == {"builds": 2}
    sizes = [report["bytes"], *report["downloads"].values(), report["other_bytes"]]
    assert [size // MB for size in sizes] == [2, 1, 0, 0, 3]
    assert sum(sizes) == int(subprocess.check_output(["du", "-sB1", folder]).split()[0])
    assert re.search(r"limit of 10.0GB\n.*\nbuilds +2 +2\.\d+MB.*\nother +3\.", dojix("cache").out, re.DOTALL)


def test_a_cache_that_does_not_exist_is_empty_and_is_not_made(dojix, folder):
    assert json.loads(dojix("cache", "--prune", "--json").out)["bytes"] == 0
    assert not folder.exists()


def test_the_least_recently_used_go_first_and_are_made_again(dojix, folder):
    use("a", "b", "c", "d")
    age(folder, "a", "b", "c", "d")
    use("a")
    assert json.loads(dojix("cache", "--prune", "--json").out)["removed"] == {"entries": 0, "bytes": 0}
    assert json.loads(dojix("cache", "--prune", "2.5MB", "--json").out)["removed"]["entries"] == 2
    assert held(folder).keys() == {"a", "d"}
    use("b")
    assert held(folder).keys() == {"a", "b", "d"}


def test_pruning_to_nothing_takes_locks_and_what_a_killed_run_left_but_no_download(dojix, folder):
    use("tool", kind="tools")
    with start("a", "unfinished") as process:
        process.kill()
    (folder / f"builds/{'0' * 20}.lock").touch()
    assert dojix("cache", "--prune", "0").status == 0
    assert (list((folder / "builds").iterdir()), list(held(folder))) == ([], ["tool"])


def test_what_a_running_process_is_making_or_has_used_stays(dojix, folder):
    use("hit", "idle")
    with start("hit", "made", "unfinished") as process:
        result = dojix("cache", "--prune", "0")
        process.stdin.write(b"\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"\n"
    assert "in use" in result.err
    assert held(folder).keys() == {"hit", "made", "unfinished"}
    dojix("cache", "--prune", "0")
    assert not held(folder)


def test_only_what_dojix_wrote_is_removed(dojix, folder, tmp_path):
    use("added to", "moved", "plain")
    use("behind a link", kind="designs")
    entries = held(folder)
    for path in (entries["moved"], folder / "designs"):
        path.symlink_to(path.rename(tmp_path / path.name))
    mine = [
        folder / name for name in ("a", "builds/a", f"builds/{'1' * 20}/a", f"photos/{'2' * 20}/.complete")
    ]
    mine += [folder / f"builds/{'3' * 20}", entries["added to"] / "below/notes"]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    assert dojix("cache", "--prune", "0").status == 0
    assert all(path.read_text() == "mine" for path in mine)
    assert {name for name, path in entries.items() if not (path / "product").exists()} == {"plain"}


def test_the_cache_keeps_itself_under_its_limit(folder, monkeypatch):
    monkeypatch.setenv("DOJIX_CACHE_SIZE", "3.75MB")
    use("a", "b", "c")
    age(folder, "b", "a", "c")
    use("d")
    assert held(folder).keys() == {"a", "c", "d"}
    use(*"efghi")
    assert held(folder).keys() == set("efghi")
    use("j")
    assert len(held(folder)) == 3


def test_the_cache_is_walked_only_at_first_and_when_it_is_full(monkeypatch):
    walks, original = [], cache_size._prune
    monkeypatch.setattr(cache_size, "_prune", lambda *a, **k: walks.append(number) or original(*a, **k))
    monkeypatch.setenv("DOJIX_CACHE_SIZE", "25MB")
    for number in (*range(29), *range(29)):
        assert cached("builds", number, "product", write).stat().st_size == MB
    assert walks == [0, 24, 27]


@pytest.mark.parametrize("size", ["lots", "-1", "0.3k"])
def test_a_wrong_size_is_refused(dojix, monkeypatch, size):
    assert dojix("cache", f"--prune={size}").status == 2
    monkeypatch.setenv("DOJIX_CACHE_SIZE", size)
    result = dojix("cache")
    assert (result.status, "DOJIX_CACHE_SIZE" in result.err) == (2, True)


def test_every_kind_of_entry_is_either_pruned_or_a_download(root):
    texts = (path.read_text() for top in ("sim", "tb", "scripts") for path in (root / top).rglob("*.py"))
    used = {kind for text in texts for kind in re.findall(r'\b(?:cached|entry)\(\s*"(\w+)"', text)}
    assert used == {*cache_size.KINDS, *cache_size.DOWNLOADS} - {"conda"}


def test_a_wait_is_told_for_another_run_and_not_for_another_thread(folder, monkeypatch, capsys):
    monkeypatch.setattr(cache, "_PATIENCE_SECONDS", 0.01)

    def hold(_):
        with cache.exclusive(folder / "lock", "this"):
            time.sleep(0.1)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(hold, range(2)))
        assert not capsys.readouterr().err
        with FileLock(folder / "lock"):
            pool.submit(hold, 0)
            deadline = time.monotonic() + 30
            while not (said := capsys.readouterr().err) and time.monotonic() < deadline:
                time.sleep(0.05)
    assert said == "Waiting for another run to finish this\n"
