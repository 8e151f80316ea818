"""Pretrained models on the RTL: one small layer, and in `make soak` the README's commands and the figures."""

import json
import runpy
import shlex
import sys

import numpy as np
import onnx
import pytest
from tiny_models import model_of, normal

from dojix.sim import nn
from dojix.sim.nn.d1 import backend, golden
from dojix.sim.tools.errors import ToolError
from dojix.tb.benchmarks import models
from dojix.tb.benchmarks.workloads import language

FIRST_LAYER = "/encoder/layer.0/output/LayerNorm/Add_1_output_0"
IMAGENET_BELL_COTE = 442


def test_minilms_first_layer_on_the_rtl_is_the_golden_bits_and_near_onnxruntime(device):
    source = nn.load(models.MINILM).source
    inputs = language.sentence_inputs(source, 16)
    whole = onnx.load(source.file("onnx/model.onnx"))
    whole.graph.value_info.append(
        onnx.helper.make_tensor_value_info(FIRST_LAYER, onnx.TensorProto.FLOAT, None)
    )
    layer = nn.load(onnx.utils.Extractor(whole).extract_model(list(inputs), [FIRST_LAYER]))
    mesh = device((2, 2))
    outputs, report = layer.run(mesh, inputs)
    found = outputs[FIRST_LAYER]
    assert found.tobytes() == layer.run(mesh, inputs, backend="golden")[0][FIRST_LAYER].tobytes()
    assert language.cosines(found, source.reference(inputs, [FIRST_LAYER])[FIRST_LAYER]).min() > 0.9999
    weights = 4 * 384 * 384 + 2 * 384 * 1536
    assert report.macs == 16 * weights + 2 * 16 * 16 * 384
    assert report.cycles * report.dram_rate >= report.dram_bytes >= 2 * weights
    assert not report.warnings


def test_the_benchmark_fails_if_the_rtl_differs_from_the_golden_back_end(monkeypatch):
    inputs = {"x": normal(3, 32)}
    model = nn.load(model_of("y = MatMul(x, w)", inputs, w=normal(32, 20)))
    monkeypatch.setattr(
        backend, "run_golden", lambda *given: {key: 2 * x for key, x in golden.run_golden(*given).items()}
    )
    with pytest.raises(ToolError, match="differ"), pytest.warns():
        models.run_on_rtl("tiny", model, inputs)


def test_perplexity_is_the_geometric_mean_of_the_inverse_chances():
    logits = np.log([[0.5, 0.5], [0.875, 0.125]]) + 3
    assert language.perplexity(logits, np.array([0, 1])) == pytest.approx(4)


def test_the_benchmarks_parts_are_run_and_recorded_together_or_alone(dojix, monkeypatch, tmp_path):
    monkeypatch.setattr(models, "PARTS", {"a": lambda: {"one": 1}, "b": lambda: {"two": 2}})
    assert json.loads(dojix("bench", "models", "--json", "--record", "f.json").out) == {"one": 1, "two": 2}
    models.PARTS["b"] = lambda: {"two": 3}
    assert json.loads(dojix("bench", "models.b", "--json", "--record", "f.json").out) == {"two": 3}
    recorded = json.loads((tmp_path / "f.json").read_text())["bench"]
    assert recorded == {"models.a": {"one": 1}, "models.b": {"two": 3}}
    assert "models.a, models.b" in dojix("bench", "models.c").err


def inferred(dojix, *arguments):
    result = dojix("infer", *arguments, "--json")
    assert result.status == 0, result.err
    report = json.loads(result.out)
    assert (report["host_operators"], report["warnings"]) == ([], [])
    assert report["cycles"] == sum(row["cycles"] for row in report["operators"])
    return report


@pytest.mark.soak
def test_minilm_embeds_a_sentence(dojix):
    report = inferred(dojix, models.MINILM, "--text", "A cat sat on the mat.")
    assert report["outputs"]["last_hidden_state"]["error"] < 0.02


@pytest.mark.soak
def test_smollm2_continues_a_text(dojix):
    report = inferred(dojix, models.SMOLLM2, "--text", "The capital of France is", "--tokens", 3)
    assert report["text"].startswith(" Paris")
    assert [launch["token"] == launch["reference_token"] for launch in report["launches"]] == [True] * 3


@pytest.mark.soak
def test_the_example_builds_resnet18_and_prints_a_command_that_sees_a_tower(dojix, root, monkeypatch, capfd):
    monkeypatch.setattr(sys, "argv", ["resnet18.py"])
    runpy.run_path(root / "examples/resnet18.py")
    _, _, file, *options = shlex.split(capfd.readouterr().out.splitlines()[-1])
    assert sum(node.op_type == "BatchNormalization" for node in onnx.load(file).graph.node) == 20
    assert inferred(dojix, file, *options)["classes"][0]["class"] == IMAGENET_BELL_COTE


ANY = float("inf")
TARGETS = {
    "minilm": {"d1_minilm_utilisation": (0.75, 1), "d1_minilm_cosine": (0.999, ANY)},
    "scaling": {f"d1_minilm_speedup_{mesh}": (2.5, ANY) for mesh in ("2x2", "4x1", "1x4")},
    "resnet": {
        "d1_resnet18_utilisation": (0.75, 1),
        "d1_resnet18_same_top_1": (1, 1),
        "d1_resnet18_logit_error": (0, 0.02),
    },
    "decode": {"d1_decode_roofline": (0.9, 1), "d1_decode_cfloat8_speedup": (1.8, ANY)},
    "accuracy": {
        "d1_decode_bfloat16_same_tokens_of_32": (30, 32),
        "d1_decode_cfloat8_perplexity_ratio": (0.96, 1.04),
    },
}


@pytest.mark.soak
@pytest.mark.parametrize("part", models.PARTS)
def test_the_figures_meet_their_targets(part):
    figures = models.PARTS[part]()
    for name, (least, most) in TARGETS[part].items():
        assert least <= figures[name] <= most, name
