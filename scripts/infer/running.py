"""Loads the model, runs it, and hands over the results."""

import argparse
import json
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from ...sim import nn
from ...sim.d1 import Device, DeviceWarning
from ...sim.nn import array_files, report_files
from ...sim.nn.d1.weights import FORMATS
from ...sim.nn.graph import Array
from ...sim.nn.importers import LlamaSource, Source, detokenise, image_inputs, text_inputs
from ...sim.nn.report import printable
from ...sim.runtime import timeline
from ...sim.tools.cache import say
from ...sim.tools.errors import unknown
from . import answers

_PATH_CHECKS = {
    "csv": report_files.check_csv_path,
    "timeline": timeline.check_path,
    "roofline": report_files.check_roofline_path,
    "outputs": array_files.check_outputs_path,
}


@dataclass(frozen=True)
class Result:
    outputs: Mapping[str, Array]
    report: nn.Report
    """Of all the launches."""
    answers: answers.Record
    """For JSON, beside the report."""
    paragraphs: list[str]
    """For a person."""


def infer(arguments: argparse.Namespace, device: Device) -> int:
    if arguments.format not in FORMATS:
        raise unknown("format", arguments.format, FORMATS)
    for name, check in _PATH_CHECKS.items():
        if path := getattr(arguments, name):
            check(path)
    model, inputs = _load(arguments)
    continues_text = arguments.text is not None and isinstance(model.source, LlamaSource)
    try:
        if arguments.plan:
            _show_plan(arguments, model, device, inputs)
            return 0
        with warnings.catch_warnings(action="ignore", category=DeviceWarning):  # The report has them.
            run = _continue_text if continues_text or arguments.tokens else _run_once
            result = run(arguments, model, device, inputs)
    except nn.ModelError as error:
        raise nn.ModelError(str(error).replace('fallback="host"', "--fallback host")) from None
    try:
        _write_files(arguments, result)
    finally:  # A full disk should not lose the rest of a long run.
        _show(arguments, result)
    return 0 if result.report.matches_golden else 1


def _load(arguments: argparse.Namespace) -> tuple[nn.Model, dict[str, Array]]:
    arrays = array_files.read_arrays(arguments.inputs) if arguments.inputs else {}
    model = nn.load(arguments.model, for_text=arguments.text is not None)
    source = model.source
    if arguments.text is not None:
        return model, text_inputs(source, arguments.text)
    if arguments.image:
        return model, image_inputs(source, arguments.image)
    wanted = [f"{name} ({spec})" for name, spec in source.inputs.items() if not spec.optional]
    if wanted and not arguments.inputs:
        raise nn.ModelError(f"{source.name} takes {', '.join(wanted)}: give --text, --image or --inputs")
    return model, array_files.named_inputs(source, arrays)


def _show_plan(
    arguments: argparse.Namespace, model: nn.Model, device: Device, inputs: Mapping[str, Array]
) -> None:
    """For a text that is to be continued, it is the plan of the first launch."""
    if arguments.text is not None and isinstance(model.source, LlamaSource):
        model = nn.Model(model.source.last_only())
    plan = model.plan(device, inputs, format=arguments.format)
    lines = str(plan).split("\n")
    print(
        json.dumps({"estimated_cycles": plan.cycles, "plan": lines}, indent=2)
        if arguments.json
        else "\n".join(map(printable, lines))
    )


def _run_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("format", "backend", "fallback")}


def _reference(source: Source, inputs: Mapping[str, Array], names: list[str]) -> dict[str, Array]:
    try:
        return source.reference(inputs, names)
    except nn.ModelError as error:  # That is no reason to lose the results.
        say(f"dojix: warning: {printable(str(error))}")
        return {}


def _run_once(
    arguments: argparse.Namespace, model: nn.Model, device: Device, inputs: Mapping[str, Array]
) -> Result:
    labels = answers.class_labels(model.source)
    outputs, report = model.run(device, inputs, **_run_options(arguments))
    described = answers.describe(outputs, _reference(model.source, inputs, list(outputs)))
    found: answers.Record = {"outputs": described}
    paragraphs = [answers.outputs_table(described), str(report.folded())]
    if classes := answers.top_classes(outputs, labels, is_image=bool(arguments.image)):
        found["classes"] = classes
        paragraphs.insert(0, answers.classes_table(classes))
    return Result(outputs, report, found, paragraphs)


def _continue_text(
    arguments: argparse.Namespace, model: nn.Model, device: Device, inputs: Mapping[str, Array]
) -> Result:
    source = model.source
    prompt = inputs["input_ids"].ravel().tolist()
    ids = list(prompt)
    tokens: list[nn.Token] = []
    stream = answers.TextStream()
    for token in nn.generate(model, device, prompt, arguments.tokens or 1, **_run_options(arguments)):
        tokens.append(token)
        ids.append(token.id)
        if not arguments.json:
            stream.show(detokenise(source, ids))
    # A token's text depends on what precedes it, so the continuation is cut from the whole.
    text = detokenise(source, ids)
    if not arguments.json:
        stream.finish(text)

    # One pass over the whole text gives the reference at every place, from keys and values of its own.
    reference = _reference(source, {"input_ids": np.array([ids[:-1]])}, ["logits"])
    expected = reference["logits"][0, len(prompt) - 1 :] if reference else [None] * len(tokens)
    launches = [_launch(source, *pair) for pair in zip(tokens, expected, strict=True)]
    outputs = {"tokens": np.array(ids[len(prompt) :]), "logits": np.stack([each.logits for each in tokens])}
    found = {"text": text[len(detokenise(source, prompt)) :], "launches": launches}
    reports = [token.report for token in tokens]
    paragraphs = [
        answers.launch_lines(launches, [report.summary() for report in reports]),
        f"The launch for token {len(tokens)}:",
        str(reports[-1].folded()),
    ]
    return Result(outputs, _joined(reports), found, paragraphs)


def _launch(source: Source, token: nn.Token, expected: Array | None) -> answers.Record:
    choice = None if expected is None else int(expected.argmax())
    return {
        "token": token.id,
        "text": detokenise(source, [token.id]),
        "error": answers.error_of(token.logits, expected),
        "reference_token": choice,
        "reference_text": None if choice is None else detokenise(source, [choice]),
        **token.report.totals(),
    }


def _joined(reports: list[nn.Report]) -> nn.Report:
    """Each row is named for its token too. All read the same weights, whose clipping counts once."""
    numbered = (
        replace(each, operators=tuple(replace(row, name=f"token {n}: {row.name}") for row in each.operators))
        for n, each in enumerate(reports, 1)
    )
    return replace(reduce(nn.Report.followed_by, numbered), clipped=max(each.clipped for each in reports))


def _write_files(arguments: argparse.Namespace, result: Result) -> None:
    if arguments.outputs:
        array_files.write_arrays(arguments.outputs, result.outputs)
    if arguments.csv:
        result.report.csv(arguments.csv)
    if arguments.timeline:
        result.report.timeline(arguments.timeline)
        say(f"Timeline: open {arguments.timeline} at https://ui.perfetto.dev")
    if arguments.roofline:
        result.report.roofline(arguments.roofline)


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity, so each becomes null."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _show(arguments: argparse.Namespace, result: Result) -> None:
    if arguments.json:
        print(json.dumps(_finite(result.answers | result.report.as_dict()), indent=2), flush=True)
    else:
        print("\n\n".join(result.paragraphs), flush=True)
    for warning in result.report.warnings:
        say(f"dojix: warning: {printable(warning)}")
