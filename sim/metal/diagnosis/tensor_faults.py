"""The faults and warnings about tensors, in words."""

from collections.abc import Callable, Sequence

from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import Processor
from ....hw.tensix.tiles import TILE, TILE_BYTES
from ...runtime.words import count, listing
from ..build.plan import Extent, FloatBits, KernelPlan
from ..machine.history import CoreHistory
from .incidents import Incident
from .waits import Wait

_SMALLEST_COUNT = 1 / (TILE * TILE)
"""The tiles of one element. A smaller float, such as an epsilon, was not meant as a count."""


def float_counts(kernel: KernelPlan) -> dict[str, float]:
    """By name, its float arguments that may have been meant as counts."""
    floats = {name: word.value for name, word in kernel.arguments() if isinstance(word, FloatBits)}
    return {name: value for name, value in floats.items() if _SMALLEST_COUNT <= value < 1 << 32}


def _about_floats(floats: dict[str, float]) -> str:
    named = listing([f"{name} is the float {value:.7}" for name, value in floats.items()])
    return f"{named}, which a kernel gets as the bits of FP32: a count must be an int, as // gives"


def float_hints(histories: Sequence[CoreHistory], waits: Sequence[Wait]) -> list[str]:
    """For each kernel that has not finished and has a whole number as a float, a sentence about that."""
    by_core = {history.core: history for history in histories}
    hints = {}
    for wait in waits:
        kernel = by_core[wait.core].binaries[wait.processor].kernel
        if floats := {name: value for name, value in float_counts(kernel).items() if value.is_integer()}:
            hints.setdefault(kernel.source, f"{kernel.source.name}'s {_about_floats(floats)}")
    return list(hints.values())


def past_end(extent: Extent, history: CoreHistory, processor: Processor) -> str:
    """The words `past the end of` a tensor, with the likely causes that the host can see."""
    text = f"past the end of {extent.name}, which has {count(extent.pages, 'page')}"
    if extent.format is not None and history.buffers:
        sizes = {TILE_BYTES[buffer.format] for buffer in history.plan.buffers}
        if min(sizes) > TILE_BYTES[extent.format]:
            text += ". Every circular buffer on this core has a wider format"
    if floats := float_counts(history.binaries[processor].kernel):
        text += f". The kernel's {_about_floats(floats)}"
    return text


def _raised(incident: Incident) -> str:
    """For a fault that the kernel headers raise, with the number of the tensor's extent as its address."""
    extents = incident.history.binaries[incident.processor].kernel.extents
    if incident.address >= len(extents):
        return "uses a NoC address whose top bits do not suit this call"
    extent = extents[incident.address]
    if incident.cause is Cause.WRONG_PAGE_SIZE:
        if extent.sharded and extent.aligned_page_size != extent.page_size:
            return (
                f"addresses {extent.name} with a page size other than {extent.aligned_page_size:,} bytes. "
                f"Its pages of {extent.page_size:,} lie that far apart, and a sharded TensorAccessor does "
                "not align the size"
            )
        return f"addresses {extent.name} with a page size other than its {count(extent.page_size, 'byte')}"
    verb = "reads" if incident.cause is Cause.READ_PAST_TENSOR else "writes"
    return f"{verb} {past_end(extent, incident.history, incident.processor)}"


MESSAGES: dict[Cause, Callable[[Incident], str]] = dict.fromkeys(
    (Cause.READ_PAST_TENSOR, Cause.WRITE_PAST_TENSOR, Cause.WRONG_PAGE_SIZE), _raised
)
