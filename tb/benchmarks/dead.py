"""A die's routers with random dead parts. Every packet between every connected pair is checked."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...sim.routing.dead import Layout
from .workloads.dead_maps import NARROW, all_pairs, connected_parts, random_map

PERCENTAGES, MAPS_EACH = (1, 2, 3, 4, 5), 20


def measure(folder: Path) -> dict[str, float]:
    rng, whole = np.random.default_rng(0), Layout(NARROW)
    figures = {
        "dead_throughput_xy": all_pairs(NARROW, whole, rng, tables=False),
        "dead_throughput_0_percent": all_pairs(NARROW, whole, rng),
    }
    rates, pairs, cut = {percentage: [] for percentage in PERCENTAGES}, 0, 0
    for percentage in tqdm(
        np.repeat(PERCENTAGES, MAPS_EACH).tolist(), unit="map", mininterval=10, leave=False
    ):
        parts = connected_parts(layout := random_map(whole, percentage / 100, rng))
        largest, *_ = [all_pairs(NARROW, part, rng) for part in parts]
        rates[percentage].append(largest)
        pairs += sum(len(part.graph) * (len(part.graph) - 1) for part in parts)
        cut += parts != [layout]
    figures |= {f"dead_throughput_{key}_percent": float(np.mean(each)) for key, each in rates.items()}
    return figures | {
        "dead_throughput_worst": min(map(min, rates.values())),
        "dead_maps": sum(map(len, rates.values())),
        "dead_maps_cut": cut,
        "dead_pairs_delivered": pairs,
    }
