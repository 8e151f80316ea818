"""`dojix bench project`: the projection model against the RTL, on meshes that it was not fitted to."""

from pathlib import Path

from ...sim.d1.projection.calibration import CHECKS, AllReduce, Gemm, calibrate
from ...sim.tools.cache import say


def measure(folder: Path) -> dict[str, float]:
    times = calibrate()
    errors = {case: times.error(case) for case in CHECKS}
    for case, error in errors.items():
        say(f"{error:+7.1%}  {case} on {case.patch.columns}×{case.patch.rows}")
    return {
        f"project_{name}_worst_error": max(
            abs(error) for case, error in errors.items() if isinstance(case, kind)
        )
        for name, kind in (("gemm", Gemm), ("all_reduce", AllReduce))
    }
