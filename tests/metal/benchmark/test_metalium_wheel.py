"""Fetching the `ttnn` wheel, and the whole of `dojix bench metalium`."""

import json
import os
from pathlib import Path
from zipfile import ZipFile

import pytest

from dojix.sim.tools.cache import checksum
from dojix.tb.figures import pages, store
from dojix.tb.ttnn import wheel


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder that is the only place where pip looks."""
    (folder := tmp_path / "index").mkdir()
    settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}
    for name, value in (settings | {"DOJIX_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    return folder


@pytest.fixture
def imitation(index):
    path = index / f"ttnn-{wheel.VERSION}-py3-none-any.whl"
    with ZipFile(path, "w") as archive:
        about = f"ttnn-{wheel.VERSION}.dist-info"
        archive.writestr(
            f"{about}/METADATA", f"Metadata-Version: 2.1\nName: ttnn\nVersion: {wheel.VERSION}\n"
        )
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\n")
        archive.writestr("ttnn/ttnn/cpp/ttnn/operations/reader.cpp", "void kernel_main() {}")
        archive.writestr("ttnn/tt_metal/hw/inc/api/library.h", "void library_call();")
    return path


def test_a_failed_download_is_a_clear_error(dojix, index):
    result = dojix("bench", "metalium", "--json")
    assert (result.status, result.out) == (1, "")
    assert f"pip could not download ttnn {wheel.VERSION}" in result.err


def test_another_file_is_refused(dojix, imitation):
    result = dojix("bench", "metalium")
    assert result.status == 1
    assert f"has the SHA-256 {checksum(imitation)}" in result.err


def test_metaliums_own_headers_are_not_unpacked(imitation, monkeypatch):
    monkeypatch.setattr(wheel, "SHA256", checksum(imitation))
    tree = wheel.fetch()
    assert {path.name for path in tree.root.rglob("*.*")} == {"reader.cpp", "metalium.json"}
    assert "library_call" in tree.metalium.words
    imitation.unlink()
    assert wheel.fetch() == tree


@pytest.mark.soak
def test_most_of_ttnns_kernels_compile(dojix):
    result = dojix("bench", "metalium", "--json")
    measured = {name: store.rounded(value) for name, value in json.loads(result.out).items()}
    assert result.status == 0
    assert measured["ttnn_kernels_compiling"] >= 0.85
    recorded = store.read(Path(__file__).parents[3] / pages.FILE)["bench"]["metalium"]
    assert measured == recorded, f"run `dojix bench metalium --record {pages.FILE}`, and then `make tables`"
