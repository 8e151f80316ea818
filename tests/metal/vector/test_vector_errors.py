"""The floating-point vector functions on the RTL are within the errors that their page states."""

import re
from pathlib import Path

import numpy as np
import pytest
from vector_cases import APPROXIMATE, GROUPS, flushed, operands

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

PAGE = (Path(__file__).parents[3] / "docs/reference/metal-vector.md").read_text()
ACCURATE_PART, _, APPROXIMATE_PART = PAGE.partition("## Approximate forms")
NEGLIGIBLE = 2.0**-115
"""An error that the page does not count, as the unit flushes denormals."""
WIDTHS = pytest.mark.parametrize("wide", [False, True], ids=["bf16", "fp32"])
INPUTS = pytest.mark.parametrize(
    "every", [pytest.param(False, id="sample"), pytest.param(True, id="every", marks=pytest.mark.soak)]
)


def stated(part, call):
    """The last two cells of the function's first row."""
    name = re.findall(r"(\w+_tile)[<(]", call)[-1]
    return re.search(rf"(?m)^\|[^|]*`{name}[`(<].*\| ([^|]+) \| ([^|]+) \|$", part).groups()


def distance(got, exact, wide):
    """An infinity counts as 2^128. A NaN must give a NaN, or in a 16-bit Dst, an infinity."""
    apart = np.abs(np.clip(got, -(2.0**128), 2.0**128) - np.clip(exact, -(2.0**128), 2.0**128))
    apart = np.where(np.isinf(exact) & (got != exact) | np.isnan(apart), np.inf, apart)
    is_undefined = np.isnan(got) if wide else ~np.isfinite(got)
    return np.where(np.isnan(exact) & is_undefined | (apart < NEGLIGIBLE), 0, apart)


def results(sweep, cases, wide, every, **options):
    """Each case, with its operands, what the RTL gave, and the true result."""
    tiles = operands(wide, every=every)
    outputs = sweep([case.call for case in cases], *tiles, wide=wide, **options)
    values = [flushed(np.float64(each)) for each in tiles]
    return [(case, values, np.float64(outputs[case.call]), case.exact(*values)) for case in cases]


def excess(case, values, got, exact, errors, limit):
    """A line about the greatest error, if that is over the limit."""
    errors = np.where(case.where(*values), errors, 0)
    at = np.unravel_index(errors.argmax(), errors.shape)
    inputs = ", ".join(f"{each[at]:.9g}" for each in values)
    line = (
        f"{case.call}: {errors[at]:.4g} against {limit} at {inputs}, with {got[at]:.9g} for {exact[at]:.9g}"
    )
    print(line)  # `pytest -s` shows each function's greatest error.
    return [] if errors[at] <= limit else [line]


@INPUTS
@WIDTHS
@pytest.mark.parametrize("group", GROUPS)
def test_each_function_is_within_its_ulps(sweep, group, wide, every):
    failures = []
    for case, values, got, exact in results(sweep, GROUPS[group], wide, every):
        size = np.fmax(np.abs(exact), np.abs(case.least(*values)))
        ulp = np.spacing(np.fmax(np.fmin(size, 2.0**140), NEGLIGIBLE)) * 2.0 ** (29 if wide else 45)
        limit = float(stated(ACCURATE_PART, case.call)[wide])
        failures += excess(case, values, got, exact, distance(got, exact, wide) / ulp, limit)
    assert not failures


@INPUTS
@WIDTHS
def test_each_approximate_form_is_within_its_error(sweep, wide, every):
    failures = []
    for case, values, got, exact in results(sweep, APPROXIMATE, wide, every, math_approx_mode=True):
        limit, kind = stated(APPROXIMATE_PART, case.call)[wide].split()
        size = {"absolute": 1, "relative": np.fmin(np.abs(exact), 2.0**128)}[kind]
        errors = distance(got, exact, wide)
        errors = np.where(np.isfinite(values[0]) & (errors > 0), np.fmin(errors / size, np.inf), 0)
        failures += excess(case, values, got, exact, errors, float(limit))
    assert not failures
