"""Pretrained models, from DRAM to DRAM, on 2×2 D1 nodes with one DRAM port. The models are downloaded."""

import gc
import re
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...sim import d1, nn
from ...sim.nn import resnet18
from ...sim.nn.graph import Array
from ...sim.nn.importers import LlamaSource, image_inputs
from ...sim.tools.cache import say
from ...sim.tools.errors import ToolError
from .workloads import language

MINILM = "Xenova/all-MiniLM-L6-v2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

MESH = (2, 2)
SENTENCE_TOKENS = 128
PROMPT_TOKENS = 32
COMPARED_PLACES = 32
SCORED_TOKENS = 256
BFLOAT16_BYTES = 2

Figures = dict[str, float]


class Measured(NamedTuple):
    outputs: dict[str, Array]
    report: nn.Report
    cycles: int
    costs: Figures
    """The cycles, and the host's time and memory."""


def run_on_rtl(
    name: str,
    model: nn.Model,
    inputs: Mapping[str, Array],
    mesh: tuple[int, int] = MESH,
    format: str = "bfloat16",
) -> Measured:
    """The seconds include compiling, and the golden back end, against which every run is checked."""
    gc.collect()  # Frees the models of earlier runs.
    Path("/proc/self/clear_refs").write_bytes(b"5")  # Linux then forgets the process's peak of memory.
    started = time.perf_counter()
    with d1.Device(mesh) as device:
        outputs, report = model.run(device, inputs, format=format, compare=False)
    seconds = time.perf_counter() - started
    if report.warnings:  # Both a difference from the golden back end and work on the host give one.
        raise ToolError(f"{name}: {'; '.join(report.warnings)}")
    assert report.cycles
    say(f"{name}: {report.summary()}")
    (peak_kib,) = re.findall(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())
    costs = {"cycles": report.cycles, "seconds": seconds, "peak_gigabytes": int(peak_kib) * 1024 / 1e9}
    return Measured(outputs, report, report.cycles, _named(name, costs))


def _named(prefix: str, figures: Mapping[str, float]) -> Figures:
    return {f"d1_{prefix}_{name}": value for name, value in figures.items()}


def _on_golden(model: nn.Model, inputs: Mapping[str, Array], format: str) -> dict[str, Array]:
    with d1.Device(MESH) as device:
        return model.run(device, inputs, format=format, backend="golden", compare=False)[0]


@cache
def _minilm_on(mesh: tuple[int, int]) -> tuple[int, Figures]:
    model = nn.load(MINILM)
    inputs = language.sentence_inputs(model.source, SENTENCE_TOKENS)
    name = "minilm" if mesh == MESH else "minilm_{}x{}".format(*mesh)
    run = run_on_rtl(name, model, inputs, mesh)
    found, expected = (each["last_hidden_state"][0] for each in (run.outputs, model.reference(inputs)))
    figures = {
        "utilisation": run.report.utilisation or 0,
        "cosine": float(language.cosines(found.mean(axis=0), expected.mean(axis=0))),
        "worst_token_cosine": float(language.cosines(found, expected).min()),
    }
    return run.cycles, _named(name, figures) | run.costs


def minilm() -> Figures:
    """The cosine is that of the sentence's embedding, which is the mean of its tokens'."""
    return _minilm_on(MESH)[1]


def scaling() -> Figures:
    """MiniLM on each mesh of four nodes, against one node."""
    alone = _minilm_on((1, 1))[0]
    figures = {
        "d1_minilm_speedup_{}x{}".format(*mesh): alone / _minilm_on(mesh)[0]
        for mesh in (MESH, (4, 1), (1, 4))
    }
    for mesh in ((1, 1), (4, 1), (1, 4)):
        figures |= _minilm_on(mesh)[1]
    return figures


def resnet() -> Figures:
    model = nn.load(resnet18.pretrained())
    inputs = image_inputs(model.source, resnet18.PHOTOGRAPHS[0])
    run = run_on_rtl("resnet18", model, inputs)
    found, expected = run.outputs["logits"], model.reference(inputs)["logits"]
    figures = {
        "utilisation": run.report.utilisation or 0,
        "same_top_1": int(found.argmax() == expected.argmax()),
        "logit_error": float(np.abs(found - expected).max() / np.abs(expected).max()),
    }
    return _named("resnet18", figures) | run.costs


def _decode_one_token(format: str) -> tuple[Measured, int]:
    """Also gives the count of weights. The prompt's keys and values are the golden back end's."""
    source = nn.load(SMOLLM2, for_text=True).source
    assert isinstance(source, LlamaSource)
    model = nn.Model(source.last_only())
    prompt = _on_golden(model, {"input_ids": language.first_tokens(source, PROMPT_TOKENS)}, format)
    past = {f"past_{name}": rows for name, rows in prompt.items() if f"past_{name}" in model.inputs}
    run = run_on_rtl(f"decode_{format}", model, {"input_ids": prompt["next_token"], **past}, format=format)
    return run, language.parameter_count(source)


def decode() -> Figures:
    """One token of SmolLM2. At best, it takes the time in which the DRAM gives each weight once."""
    wide, weights = _decode_one_token("bfloat16")
    narrow, _ = _decode_one_token("cfloat8")
    figures = {
        "roofline": weights * BFLOAT16_BYTES / wide.report.dram_rate / wide.cycles,
        "cfloat8_speedup": wide.cycles / narrow.cycles,
        "weight_bytes": weights * BFLOAT16_BYTES,
    }
    return _named("decode", figures) | wide.costs | narrow.costs


def accuracy() -> Figures:
    """SmolLM2 on the golden back end. At each place it is given the text so far, and not its own choices."""
    source = nn.load(SMOLLM2, for_text=True).source
    ids = language.first_tokens(source, SCORED_TOKENS + 1)
    inputs = {"input_ids": ids[:, :-1]}
    expected = source.reference(inputs, ["logits"])["logits"][0]
    best = language.perplexity(expected, ids[0, 1:])
    figures = {"d1_decode_float32_perplexity": best}
    for format in ("bfloat16", "cfloat8"):
        logits = _on_golden(nn.Model(source), inputs, format)["logits"][0]
        agrees = logits.argmax(axis=1) == expected.argmax(axis=1)
        perplexity = language.perplexity(logits, ids[0, 1:])
        scores = {
            f"same_tokens_of_{COMPARED_PLACES}": int(agrees[:COMPARED_PLACES].sum()),
            f"same_tokens_of_{SCORED_TOKENS}": int(agrees.sum()),
            "perplexity": perplexity,
            "perplexity_ratio": perplexity / best,
            "divergence": language.divergence(logits, expected),
        }
        figures |= _named(f"decode_{format}", scores)
    return figures


PARTS: Mapping[str, Callable[[], Figures]] = {
    part.__name__: part for part in (minilm, scaling, resnet, decode, accuracy)
}
"""Each can be run and recorded alone, as `dojix bench models.minilm`."""
