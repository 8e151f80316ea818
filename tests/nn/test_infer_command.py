"""`dojix infer`, on tiny models."""

import csv
import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from tiny_models import model_of, normal, write_llama

from dojix.scripts.infer.answers import TextStream
from dojix.sim import nn
from dojix.sim.nn.d1 import backend, golden
from dojix.sim.nn.importers import CONVERTERS

X, W = normal(3, 32), normal(32, 20)
GOLDEN = ("--backend", "golden")
DENSE = ("dense.onnx", "--inputs", "x.npz")
WORDS = [f"w{number}" for number in range(50)]
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "vocab": {word: n for n, word in enumerate(WORDS)}, "unk_token": "w0"},
}


@pytest.fixture
def infer(dojix):
    """Runs the verb in a folder that has a dense layer, its input, and a Llama."""
    onnx.save(model_of("h = MatMul(x, w); y = Relu(h)", {"x": X}, w=W), "dense.onnx")
    np.savez("x.npz", x=X)
    write_llama(Path("llama"), tie_word_embeddings=False, eos_token_id=None)
    Path("llama/tokenizer.json").write_text(json.dumps(TOKENIZER))
    return lambda *arguments: dojix("infer", *arguments)


def parsed(result):
    """Stdout as one object of strict JSON."""
    assert result.status == 0, result.err
    return json.loads(result.out, parse_constant=pytest.fail)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(result, *words):
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1), result
    assert all(word in result.err for word in words), result.err


def test_the_outputs_come_first_with_their_errors_and_then_the_report(infer):
    result = infer(*DENSE, *GOLDEN, "--outputs", "y.npz")
    assert (result.status, result.err) == (0, "")
    y, exact = np.load("y.npz")["y"], np.maximum(X @ W, 0)
    error = np.linalg.norm(y - exact) / np.linalg.norm(exact)
    assert 0 < error < 2**-7
    row = result.out.splitlines()[2]
    assert row.split()[:5] == ["y", "float32", "[3,", "20]", f"{y[0, 0]:.5g},"]
    assert row.endswith(f"{error:.1e}")
    assert result.out.splitlines()[-1].startswith("1,920 multiply-adds")


def test_a_run_on_the_rtl_writes_every_file_and_can_be_repeated(infer):
    assert infer(*DENSE, *GOLDEN, "--outputs", "golden.npz").status == 0
    paths = ("--csv", "r.csv", "--timeline", "t.json", "--roofline", "r.png", "--outputs", "y.npz")
    report = parsed(infer(*DENSE, "--json", *paths))
    assert np.load("y.npz")["y"].tobytes() == np.load("golden.npz")["y"].tobytes()
    assert report["utilisation"] == 1920 / (report["cycles"] * report["peak_macs"])
    assert report["dram_bytes"] >= X.nbytes + W.nbytes // 2
    with Path("r.csv").open() as file:
        assert sum(int(row["cycles"]) for row in csv.DictReader(file)) == report["cycles"]
    spans = [event for event in json.loads(Path("t.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert max(span["ts"] + span["dur"] for span in spans) == report["cycles"]
    assert Image.open("r.png").format == "PNG"

    dram = ("--dram-rate", 1, "--dram-ports", 2)
    slow = parsed(infer(*DENSE, "--json", *paths, "--mesh", "1x2", *dram))
    assert (slow["dram_rate"], slow["peak_macs"]) == (2, report["peak_macs"] // 2)
    assert slow["cycles"] > max(report["cycles"], slow["dram_bytes"] / 2)
    assert not [path for path in files() if ".new" in path.name or ".dojix-backup" in path.parts]


def test_a_difference_between_the_rtl_and_the_golden_back_end_fails_the_command(infer, monkeypatch):
    monkeypatch.setattr(
        backend, "run_golden", lambda *given: {key: 2 * x for key, x in golden.run_golden(*given).items()}
    )
    result = infer(*DENSE, "--json")
    assert result.status == 1
    assert "differ" in result.err
    assert json.loads(result.out)["outputs"]["y"]["error"] < 2**-7


def test_a_text_is_continued_as_the_reference_would(infer):
    source = nn.load("llama").source
    ids = [7, 8, 9]
    for _ in range(3):
        ids.append(source.reference({"input_ids": [ids]}, ["next_token"])["next_token"][0, -1].item())
    words = [WORDS[each] for each in ids]
    call = ("llama", "--text", "w7 w8 w9", *GOLDEN)

    lines = infer(*call, "--tokens", 3).out.splitlines()
    assert lines[0].split() == words
    assert [line.split(",")[0] for line in lines[2:5]] == ["Token 1", "Token 2", "Token 3"]

    report = parsed(infer(*call, "--tokens", 3, "--json", "--outputs", "o.npz"))
    assert report["text"].split() == words[3:]
    assert [launch["reference_token"] for launch in report["launches"]] == ids[3:]
    assert all(0 < launch["error"] < 0.05 for launch in report["launches"])
    for rows in ("launches", "operators"):
        assert sum(each["macs"] for each in report[rows]) == report["macs"]
    assert np.load("o.npz")["tokens"].tolist() == np.load("o.npz")["logits"].argmax(1).tolist() == ids[3:]

    assert parsed(infer(*call, "--json"))["text"].split() == words[3:4]


def test_a_streamed_text_waits_for_whole_characters_and_has_no_escape_codes(capfd):
    stream = TextStream()
    stream.show("a\n\N{REPLACEMENT CHARACTER}")
    assert capfd.readouterr().out == "a\n"
    stream.finish("a\né\x1b[2J")
    assert capfd.readouterr().out == "é\\x1b[2J\n\n"


@pytest.mark.parametrize(
    ("config", "label"),
    [
        ({}, None),
        ({"id2label": {"0": "red", "1": "green", "2": "blue"}}, "green"),
        ({"label_names": ["red", "green", "blue"]}, "green"),
        ({"label_names": ["of", "another model"]}, None),
    ],
)
@pytest.mark.parametrize("last", ["Identity", "Softmax"])
def test_a_picture_gets_its_likeliest_classes(infer, config, label, last):
    body = f"p = GlobalAveragePool(x); f = Flatten(p); y = {last}(f)"
    onnx.save(model_of(body, {"x": normal(1, 3, 4, 4)}), "colour.onnx")
    Path("config.json").write_text(json.dumps(config))
    Path("preprocessor_config.json").write_text(json.dumps({"size": 4, "do_normalize": False}))
    Image.new("RGB", (9, 7), (0, 255, 51)).save("green.png")
    call = ("colour.onnx", "--image", "green.png", *GOLDEN)
    classes = parsed(infer(*call, "--json"))["classes"]
    assert [each["class"] for each in classes] == [1, 2, 0]
    chance = np.e / np.exp([0, 1, 0.2]).sum()
    assert (classes[0]["label"], classes[0]["probability"]) == (label, pytest.approx(chance, 1e-3))
    assert infer(*call).out.splitlines()[2].split() == ["1", f"{chance:.1%}", *filter(None, [label])]


def test_values_that_json_lacks_are_null_and_any_name_is_saved(infer):
    model = model_of("file = Log(x)", {"x": X[0]}, "file")
    model.graph.node[0].output[0] = model.graph.output[0].name = name = "/a/\x1b[2J"
    onnx.save(model, "log.onnx")
    np.save("x.npy", np.array([-1, 0, 1], np.float32))
    call = ("log.onnx", "--inputs", "x.npy", *GOLDEN)
    assert parsed(infer(*call, "--json"))["outputs"][name]["first_values"] == [None, None, 0]
    assert "\x1b" not in infer(*call, "--outputs", "y.npz").out
    np.testing.assert_array_equal(np.load("y.npz")[name], [np.nan, -np.inf, 0])


@pytest.mark.parametrize(
    "save",
    [
        lambda file: np.savez(file, X),
        lambda file: np.save(file, X),
        lambda file: np.savez_compressed(file, x=X.astype(np.float64)),
        lambda file: np.savez(file, x=np.asfortranarray(X).astype(">f4")),
    ],
)
def test_inputs_are_read_however_numpy_saved_them(infer, save):
    with Path("other").open("wb") as file:
        save(file)
    assert infer("dense.onnx", "--inputs", "other", *GOLDEN) == infer(*DENSE, *GOLDEN)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    ("save", "words"),
    [
        (lambda file: np.savez(file, x=np.array([MakesAFolder()])), "pickled"),
        (lambda file: pickle.dump(MakesAFolder(), file), "numpy.savez"),
        (lambda file: None, "numpy.savez"),
        (lambda file: file.write(Path("x.npz").read_bytes()[:200]), "cannot read"),
        (lambda file: np.savez(file, z=X), "no input 'z'"),
        (lambda file: np.savez(file), "'x' is missing"),
        (lambda file: np.savez(file, x=X[0]), "shape"),
        (lambda file: np.savez(file, x=[["a"]]), "float32"),
    ],
)
def test_bad_inputs_get_a_sentence_and_are_never_unpickled(infer, save, words):
    with Path("bad.npz").open("wb") as file:
        save(file)
    assert_refused(infer("dense.onnx", "--inputs", "bad.npz"), words)
    assert not Path("unpickled").exists()


WRONG_CALLS = {
    "absent.onnx": "absent.onnx",
    "loop": "loop of symbolic links",
    "x.npz --inputs x.npz": "x.npz",
    "dense.onnx": "--inputs",
    "dense.onnx --inputs absent.npz": "No such file",
    "dense.onnx --text a": "takes no text",
    "dense.onnx --image x.npz": "takes no picture",
    "llama --text=": "empty",
    "llama --text w1 --tokens 0": "at least 1",
    "llama --text w1 --tokens 17": "17",
    "DENSE --text a": "not allowed with",
    "DENSE --tokens 2": "needs --text",
    "DENSE --chip tensix": "only on the D1",
    "DENSE --mesh 0x2": "WxH",
    "DENSE --format int4": "cfloat8",
    "DENSE --set units=3": "units",
    "DENSE --dram-ports 3": "1 to the mesh's number of rows, 2",
    "DENSE --dram-latency 0": "latency",
    "DENSE --dram-rate nan": "1 to 64",
    "DENSE --dram-size 5": "size",
    "DENSE --plan --csv r.csv": "--plan",
    "DENSE --backend golden --timeline t.json": "needs cycles",
    "DENSE --outputs x.npz": "would overwrite x.npz",
    "DENSE --csv same --timeline ./same": "would overwrite same",
    # A path is checked before the model is even looked for.
    "absent.onnx --outputs x.npz": "not one that Dojix wrote",
    "absent.onnx --csv dense.onnx": "not one that Dojix wrote",
    "absent.onnx --timeline llama/config.json": "not one that Dojix wrote",
    "absent.onnx --csv llama": "not a file",
    "absent.onnx --roofline r.doc": ".png",
    "absent.onnx --roofline absent/r.png": "not a folder",
}


@pytest.mark.parametrize("call", WRONG_CALLS)
def test_a_wrong_call_gets_one_line_and_changes_no_file(infer, call):
    Path("loop").symlink_to("loop")
    before = files()
    assert_refused(infer(*call.replace("DENSE", " ".join(DENSE)).split()), WRONG_CALLS[call])
    assert files() == before


def test_an_unsupported_operator_is_refused_or_else_runs_on_the_host_with_a_warning(infer):
    onnx.save(model_of("a = Atan(x); y = MatMul(a, w)", {"x": X}, w=W), "dense.onnx")
    assert_refused(infer(*DENSE, *GOLDEN), "Atan", "--fallback host")
    result = infer(*DENSE, *GOLDEN, "--fallback", "host", "--json")
    assert len(parsed(result)["host_operators"]) == result.err.count("ran on the host") == 1


def test_a_plan_has_an_estimate_that_follows_the_device(infer):
    assert "cycles" in infer("llama", "--text", "w1 w2", "--plan").out.splitlines()[-1]
    quick, slow = (parsed(infer(*DENSE, "--plan", "--json", "--dram-latency", n)) for n in (10, 1000))
    assert 0 < quick["estimated_cycles"] < slow["estimated_cycles"]


def test_ctrl_c_leaves_one_line_and_no_file(infer, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = files()
    monkeypatch.setattr(backend, "run_golden", interrupt)
    result = infer(*DENSE, *GOLDEN, "--json", "--csv", "r.csv", "--outputs", "y.npz")
    assert (result.status, result.out, result.err, files()) == (130, "", "dojix: interrupted\n", before)


def test_without_the_extra_only_the_models_are_refused():
    script = """
import sys
sys.modules.update(dict.fromkeys(["onnx", "onnxruntime", "safetensors", "huggingface_hub", "ml_dtypes"]))
from dojix.scripts.main import main
print([main(call.split()) for call in ("list", "infer model.onnx", "bench models")])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.splitlines()[-1] == "[0, 1, 1]"
    assert result.stderr.count("\n") == result.stderr.count("its `nn` extra") == 2


def test_the_manual_lists_exactly_the_supported_operators(root):
    section = (root / "docs/guides/models.md").read_text(encoding="utf-8").split("\n## Operators")[1]
    _, _, *rows = re.findall(r"(?m)^\|.*\|(.*)\|$", section.split("\n## ")[0])
    assert sorted(name.strip() for row in rows for name in row.split(",")) == sorted(CONVERTERS)
