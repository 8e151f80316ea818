"""Deleting any one barrier, flush, wait or init from the project's own kernels is reported, or harmless.

The kernels are compiled once, as mutant schemata: each such call is skipped if a word of L1 has its number.
"""

import re
import runpy
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from dojix.sim import metal
from dojix.sim.metal import matmul
from dojix.sim.metal.build.memory_map import USER_BASE

ROOT = Path(__file__).parents[3]
SWITCH = USER_BASE - 4
CALL = re.compile(
    r"(?<![\w.:>])(?:\w+\.)?\w*(?:barrier|flushed|wait|reserve|acquire|init|startup|reconfig)\w*"
    r"(?:<[^;()]*>)?\([^;{}]*\)(?=;)"
)

_ANSWERED = "Each signal has been answered, so it has arrived"
# The deletions that draw no report, and why a card would not mind them either.
HARMLESS = {
    ("add/add.cpp", "a.wait_front(1)"): "The reader pushes b after a",
    ("add/read_pair.cpp", "a_tiles.reserve_back(1)"): "b is popped after a",
    ("add/read_pair.cpp", "b_tiles.reserve_back(1)"): "a is popped after both tiles were unpacked",
    ("transfer/receive.cpp", "noc.async_atomic_barrier()"): _ANSWERED,
    (
        "sfpu_chain/softplus.cpp",
        "exp_tile_init()",
    ): "The exp of a 32-bit Dst reads nothing that an init loads",
    ("sfpu_chain/softplus.cpp", "binop_with_scalar_tile_init()"): "It loads nothing",
    ("softmax/softmax.cpp", "ones.wait_front(1)"): "The buffer starts full",
    ("tiles/multiply.cpp", "a.wait_front(1)"): "The reader pushes b after a",
    ("tiles/read.cpp", "b_tiles.reserve_back(1)"): "a is popped after both tiles were unpacked",
    ("blocks/share.h", "noc.async_writes_flushed()"): "The receivers ask for the next block before any reuse",
    ("blocks/share_a.cpp", "noc.async_atomic_barrier()"): _ANSWERED,
    ("blocks/share_b_and_write.cpp", "noc.async_atomic_barrier()"): _ANSWERED,
    ("resident/multiply.cpp", "out.reserve_back(block_height * width)"): "The buffer holds the whole product",
}


class Site(NamedTuple):
    number: int
    file: str
    call: str


def instrument(folder, first):
    """Rewrites a folder's kernels in place, and gives their sites."""
    sites = []
    for path in sorted([*folder.glob("*.cpp"), *folder.glob("*.h")]):

        def guard(match, path=path):
            sites.append(Site(first + len(sites), f"{folder.name}/{path.name}", " ".join(match[0].split())))
            return f"(void)(*(volatile unsigned*){SWITCH} == {sites[-1].number} || ({match[0]}, true))"

        path.write_text(CALL.sub(guard, re.sub(r"//.*", "", path.read_text())))
    return sites


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Copies of the examples and of the matmul's kernels, and the sites in each of their folders."""
    root = tmp_path_factory.mktemp("schemata")
    shutil.copytree(ROOT / "examples/metal", root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__*"))
    shutil.copytree(matmul.KERNELS, root / "kernels")
    # The C++ host has no kernels of its own.
    folders = sorted({path.parent for path in root.rglob("*.cpp")} - {root / "kernels", root / "cpp_host"})
    return root, {folder.name: instrument(folder, 1 + 1000 * n) for n, folder in enumerate(folders)}


def example(name, function, *shapes):
    def run(device, root, rng):
        tensors = [device.tensor(rng.normal(size=shape), "bfloat16") for shape in shapes]
        return runpy.run_path(str(root / name / f"{name}.py"))[function](device, *tensors)[0].numpy()

    return run


def loopback(device, root, rng):
    return runpy.run_path(str(root / "loopback/loopback.py"))["loopback"](device, rng.bytes(5 * 2048))[0]


def product(make, shape, **placement):
    def run(device, root, rng):
        height, depth, width = (32 * tiles for tiles in shape)
        shapes = (height, depth), (depth, width), (height, width)
        a, b, out = (device.tensor(rng.normal(size=each), "bfloat16", **placement) for each in shapes)
        with a, b, out:
            device.run(make(device, a, b, out))
            return out.numpy()

    return run


# For each folder, a run in which every buffer of its kernels wraps round.
RUNS = {
    "exp": example("exp", "exp", (32, 160)),
    "add": example("add", "add", (32, 640), (32, 640)),
    "common": example("transfer", "transfer", (32, 160)),
    "transfer": example("transfer", "transfer", (32, 160)),
    "sfpu_chain": example("sfpu_chain", "softplus", (32, 640)),
    "softmax": example("softmax", "softmax", (288, 64)),
    "sfpi": example("sfpi", "huber", (32, 640)),
    "loopback": loopback,
    "tiles": product(lambda device, *tensors: matmul.tile_at_a_time(*tensors), (2, 2, 2)),
    "blocks": product(matmul.multicast, (12, 1, 4)),
    "resident": product(
        lambda device, *tensors: matmul.resident(*tensors),
        (4, 1, 2),
        sharding=metal.Sharding("height", (0, 0)),
    ),
}


def test_every_folder_of_kernels_has_a_run(tree):
    assert tree[1].keys() == RUNS.keys()


@pytest.mark.parametrize("folder", RUNS)
def test_a_deletion_is_reported_or_harmless(folder, tree, metal_device, monkeypatch):
    root, sites = tree
    monkeypatch.setattr(matmul, "KERNELS", root / "kernels")
    device = metal_device((2, 2))
    plain_run = device.run

    def result(number, seed=0, jitter=None):
        for core in device.cores:
            device.write_l1(core, SWITCH, [number])
        device.run = lambda program: plain_run(program, strict=True, jitter=jitter, max_cycles=200_000)
        return RUNS[folder](device, root, np.random.default_rng(seed))

    result(0)
    unreported = []
    for site in sites[folder]:
        try:
            result(site.number)
        except (metal.Fault, metal.Deadlock):
            continue
        unreported.append((site.file, site.call))
        for seed in (1, 2):
            assert np.array_equal(result(site.number, seed, jitter=seed), result(0, seed)), site
    assert sites[folder]
    assert sorted(unreported) == sorted(key for key in HARMLESS if key[0].startswith(f"{folder}/"))
