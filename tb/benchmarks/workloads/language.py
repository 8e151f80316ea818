"""The text that the language models read, and how their answers are scored."""

from math import prod

import numpy as np
from safetensors import safe_open
from scipy.special import log_softmax

from ....sim.nn.graph import Array
from ....sim.nn.importers import Source, text_inputs

TEXT = (
    "The town stands where the river meets the sea, and for most of its history it has made its living from "
    "the water. In the early days, the fishermen pulled their boats up on the beach each evening, because "
    "there was no harbour to protect them from the weather. After a winter storm destroyed half of the "
    "fleet, the people decided to build a stone wall across the mouth of the bay. The work took eleven "
    "years, and almost every family in the town had a part in it.\n\n"
    "The new harbour changed everything. Larger ships began to call, bringing timber and coal from the north "
    "and taking away salted fish, wool and grain. Merchants built tall houses along the main street, and a "
    "school was opened for the children of the sailors. When the railway arrived, it became possible to send "
    "fresh fish to the capital overnight, and the population doubled within a generation.\n\n"
    "The good times did not last. As the ships grew bigger, they moved to deeper ports further along the "
    "coast, and the shoals of herring that had once filled the bay became harder to find. Many young people "
    "left to look for work in the cities. The warehouses stood empty, and grass grew between the rails.\n\n"
    "Today the town depends mostly on visitors, who come in the summer to walk along the cliffs and to watch "
    "the birds on the marshes. One of the old warehouses is now a museum, and another has been turned into a "
    "hotel. A few small boats still go out before dawn, and if you are on the quay when they return, you can "
    "buy your dinner from the people who caught it."
)
"""Written for this benchmark, and not chosen by any result. Changing it changes the figures of accuracy."""


def first_tokens(source: Source, count: int) -> Array:
    """Those of `TEXT`, as [1, count]."""
    ids = text_inputs(source, TEXT)["input_ids"]
    assert ids.size >= count
    return ids[:, :count]


def sentence_inputs(source: Source, count: int) -> dict[str, Array]:
    """An encoder's inputs for the start of `TEXT`, with no padding. They keep the token that ends a text."""
    kept = [*range(count - 1), -1]
    return {name: value[:, kept] for name, value in text_inputs(source, TEXT).items()}


def parameter_count(source: Source) -> int:
    """A checkpoint holds a tied embedding once."""
    with safe_open(str(source.file("model.safetensors")), "numpy") as file:
        return sum(prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118


def perplexity(logits: Array, following: Array) -> float:
    """`logits` has a row for each place, and `following` the token that really came next."""
    chances = log_softmax(logits.astype(np.float64), axis=1)[np.arange(len(following)), following]
    return float(np.exp(-chances.mean()))


def divergence(logits: Array, expected: Array) -> float:
    """The mean Kullback-Leibler divergence from the expected predictions, in nats.

    It is about what the logarithm of the perplexity would rise by over a long text, and is far less noisy.
    """
    found, wanted = (log_softmax(each.astype(np.float64), axis=1) for each in (logits, expected))
    return float((np.exp(wanted) * (wanted - found)).sum(axis=1).mean())


def cosines(found: Array, expected: Array) -> Array:
    """Along the last axis."""
    a, b = found.astype(np.float64), expected.astype(np.float64)
    return np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))
