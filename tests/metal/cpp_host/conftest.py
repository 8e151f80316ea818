import os

import pytest
from cpp_hosts import ROOT, SMALL

from dojix.sim.metal.host.build import build
from dojix.sim.metal.host.package import package


@pytest.fixture(scope="module")
def host():
    return build(
        sorted((ROOT / "tests/fixtures/metal/cpp_host").glob("*.cpp")), [], package("dojix.scripts.metal")
    )


@pytest.fixture
def play(dojix, host, monkeypatch):
    for name in [name for name in os.environ if name.startswith("TT_METAL_")]:
        monkeypatch.delenv(name)
    return lambda *words, options=(): dojix("metal", host, *SMALL, *options, "--", *words)
