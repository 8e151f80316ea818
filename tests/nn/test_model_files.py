"""Finding and reading a model's files, and refusing those that are damaged or reach too far."""

import subprocess
import sys
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import onnx
import pytest
from huggingface_hub import constants, errors
from tiny_models import checked_graph, model_of, normal, write_llama

from dojix.sim.nn.graph import ModelError
from dojix.sim.nn.importers import LlamaSource, OnnxSource, open_source

X = {"x": normal(2, 40)}


def linear():
    return model_of("y = MatMul(x, w)", X, w=normal(40, 40))


def write(folder, location=None):
    """With its weight in weights.data, which the model knows as `location`."""
    folder.mkdir(parents=True, exist_ok=True)
    model = linear()
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights.data")
    if location:
        model.graph.initializer[0].external_data[0].value = location
        (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_a_file_or_its_folder_is_opened_with_its_external_data_and_companions(tmp_path):
    path = write(tmp_path / "onnx")
    (tmp_path / "tokenizer.json").touch()
    for model in (path, str(path), tmp_path):
        np.testing.assert_array_equal(checked_graph(model, X).operators[0].inputs[1].value, normal(40, 40))
        assert open_source(model).file("tokenizer.json") == tmp_path / "tokenizer.json"
        assert open_source(model).file("config.json") is None


@pytest.mark.parametrize(
    "location", ["{other}/weights.data", "../other/weights.data", "link", "up/weights.data"]
)
def test_external_data_is_read_only_from_the_models_folder(tmp_path, location):
    other = write(tmp_path / "other").parent
    path = write(tmp_path / "model", location.format(other=other))
    (path.parent / "link").symlink_to(other / "weights.data")
    (path.parent / "up").symlink_to(other)
    with pytest.raises(ModelError, match="outside the model's own folder"):
        open_source(path)


def test_a_model_in_memory_reads_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="give the path of its ONNX file"):
        open_source(onnx.load(write(tmp_path), load_external_data=False))


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.onnx", lambda data: b"", "is empty"),
        ("model.onnx", lambda data: data[: len(data) // 2], "cut short"),
        ("model.onnx", lambda data: b"<html>Not found</html>", "not an ONNX model"),
        ("model.onnx", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.onnx", None, "there is no file"),
        ("weights.data", lambda data: data[:100], "weights.data is cut short"),
        ("weights.data", None, "lacks the file 'weights.data'"),
    ],
)
def test_a_damaged_file_gets_a_sentence(tmp_path, file, damage, message):
    path = write(tmp_path)
    data = (tmp_path / file).read_bytes()
    (tmp_path / file).unlink()
    if damage:
        (tmp_path / file).write_bytes(damage(data))
    with pytest.raises(ModelError, match=message):
        open_source(path)


def test_pickles_are_not_read(tmp_path):
    (tmp_path / "pytorch_model.bin").write_bytes(b"\x80\x02.")
    for model in (tmp_path, tmp_path / "pytorch_model.bin"):
        with pytest.raises(ModelError, match="pickle"):
            open_source(model)


def test_the_onnx_file_comes_before_the_safetensors_unless_a_llama_is_preferred(tmp_path):
    write_llama(tmp_path)
    write(tmp_path / "onnx")
    assert isinstance(open_source(tmp_path), OnnxSource)
    assert isinstance(open_source(tmp_path, prefer_llama=True), LlamaSource)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for Hugging Face. Its cache has owner/tiny, as links. Asking about a model raises `error`."""
    repository = tmp_path / "models--owner--tiny"
    snapshot = repository / "snapshots" / ("0" * 40)
    (snapshot / "onnx").mkdir(parents=True)
    for blob in write(repository / "blobs").parent.iterdir():
        (snapshot / "onnx" / blob.name).symlink_to(f"../../../blobs/{blob.name}")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(snapshot.name)
    state = SimpleNamespace(error=None, downloads=[])

    def model_info(name, timeout):
        if state.error:
            raise state.error
        files = ("onnx/model.onnx", "onnx/weights.data", "onnx/model_int8.onnx", "model.safetensors")
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file) for file in files])

    def download(name, file):
        state.downloads.append(file)
        return str(snapshot / file)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return state


def test_only_what_is_needed_is_downloaded(hub):
    checked_graph("owner/tiny", X)
    assert hub.downloads == ["onnx/model.onnx", "onnx/weights.data"]


def test_with_no_network_a_cached_model_loads_and_another_gets_a_sentence(hub):
    hub.error = ConnectionError("no route")
    checked_graph("owner/tiny", X)
    assert not hub.downloads
    with pytest.raises(ModelError, match="has not been downloaded, and Hugging Face cannot be reached"):
        open_source("owner/other")


def test_an_unknown_repository_gets_a_sentence(hub):
    response = SimpleNamespace(status_code=404, headers={}, request=None)
    hub.error = errors.RepositoryNotFoundError("no", response=response)
    with pytest.raises(ModelError, match="neither a folder nor a model that you can read"):
        open_source("owner/other")


WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys("huggingface_hub ml_dtypes onnx onnxruntime safetensors tokenizers".split()))
import dojix.scripts.main, dojix.sim.d1, dojix.sim.metal
try:
    import dojix.sim.nn
except ImportError as error:
    print(error)
"""


def test_only_the_compiler_needs_the_extra_and_it_says_how_to_install_it():
    result = subprocess.run([sys.executable, "-c", WITHOUT_THE_EXTRA], capture_output=True, text=True)
    assert "run `make venv-nn`, or install Dojix with its `nn` extra" in result.stdout, result.stderr
