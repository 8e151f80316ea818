"""Words a model's answers: a continued text, the likeliest classes, and the outputs' first values."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from tabulate import tabulate

from ...sim.nn.graph import Array
from ...sim.nn.importers import Source
from ...sim.nn.importers.repository import read_json
from ...sim.nn.model import relative_error
from ...sim.nn.passes.builder import is_float
from ...sim.nn.report import printable

FIRST_VALUES = 4
TOP_CLASSES = 5

Record = dict[str, Any]

_KEEP_PLACE = "\x1bD\x1bM\x1b7\n"
"""Makes room for a line below, saves the cursor, and goes to that line."""
_RETURN_TO_PLACE = "\x1b8"


class TextStream:
    """Prints a text as it grows. On a terminal, the line below it is left for the progress bars."""

    def __init__(self) -> None:
        self._shown = 0
        self._has_bars = sys.stdout.isatty() and sys.stderr.isatty()

    def show(self, text: str) -> None:
        """A token may end within a character, which waits for the rest of its bytes."""
        self._write(text.rstrip("\N{REPLACEMENT CHARACTER}"))

    def finish(self, text: str) -> None:
        self._write(text)
        print("" if self._has_bars else "\n")

    def _write(self, text: str) -> None:
        if len(text) <= self._shown:
            return
        piece = "".join(each if each in "\n\t" else printable(each) for each in text[self._shown :])
        if self._has_bars:
            piece = f"{_RETURN_TO_PLACE if self._shown else ''}{piece}{_KEEP_PLACE}"
        print(piece, end="", flush=True)
        self._shown = len(text)


def error_of(array: Array, reference: Array | None) -> float | None:
    return (
        relative_error(array, reference) if reference is not None and reference.size == array.size else None
    )


def describe(outputs: Mapping[str, Array], expected: Mapping[str, Array]) -> dict[str, Record]:
    return {
        name: {
            "dtype": str(array.dtype),
            "shape": list(array.shape),
            "first_values": [
                float(x) if is_float(array.dtype) else x.item() for x in array.flat[:FIRST_VALUES]
            ],
            "error": error_of(array, expected.get(name)),
        }
        for name, array in outputs.items()
    }


def outputs_table(outputs: Mapping[str, Record]) -> str:
    def values(output: Record) -> str:
        first = [f"{x:.5g}" if isinstance(x, float) else str(x) for x in output["first_values"]]
        return ", ".join([*first, "..."] if np.prod(output["shape"]) > len(first) else first)

    rows = [
        (printable(name), f"{output['dtype']} {output['shape']}", values(output), show_error(output["error"]))
        for name, output in outputs.items()
    ]
    return tabulate(rows, ("Output", "Type", "Values", "Error against onnxruntime"), disable_numparse=True)


def show_error(error: float | None) -> str:
    return "unknown" if error is None else f"{error:.1e}"


def class_labels(source: Source) -> dict[str, str]:
    """By the class's number, from a config.json as Transformers or timm writes it."""
    config = read_json(source.file("config.json"))
    labels = config.get("id2label") or config.get("label_names")
    if isinstance(labels, list):
        labels = dict(enumerate(labels))
    return {str(number): str(label) for number, label in labels.items()} if isinstance(labels, dict) else {}


def top_classes(outputs: Mapping[str, Array], labels: Mapping[str, str], *, is_image: bool) -> list[Record]:
    """Of the first output, if it is a score for each class. Scores that are logits go through a softmax."""
    scores = next(iter(outputs.values()), np.empty(0))
    is_labelled = len(labels) == scores.size
    if not (is_float(scores.dtype) and scores.squeeze().ndim == 1 and (is_image or is_labelled)):
        return []
    scores = scores.astype(np.float64).ravel()
    if not (scores.size and np.isfinite(scores).all()):
        return []
    chances = scores if scores.min() >= 0 and abs(scores.sum() - 1) < 1e-2 else softmax(scores)
    return [
        {
            "class": number,
            "label": labels.get(str(number)) if is_labelled else None,
            "probability": float(chances[number]),
        }
        for number in np.argsort(-scores, kind="stable")[:TOP_CLASSES].tolist()
    ]


def classes_table(classes: Sequence[Record]) -> str:
    table = {
        "Class": [each["class"] for each in classes],
        "Probability": [f"{each['probability']:.1%}" for each in classes],
    }
    if any(each["label"] for each in classes):
        table["Label"] = [printable(each["label"] or "") for each in classes]
    return tabulate(table, "keys", colalign=("right", "right"), disable_numparse=True)


def launch_lines(launches: Sequence[Record], summaries: Sequence[str]) -> str:
    lines = []
    for number, (launch, summary) in enumerate(zip(launches, summaries, strict=True), 1):
        line = f"Token {number}, {launch['text']!r}: {summary}"
        line += f"; the logits' error against onnxruntime is {show_error(launch['error'])}"
        if launch["reference_token"] not in (None, launch["token"]):
            line += f", which would choose {launch['reference_text']!r}"
        lines.append(line)
    return "\n".join(lines)
