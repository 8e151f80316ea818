"""Four nodes each learn one task of a robot, and then share them: python examples/policy/policy.py

The demonstrations are synthetic. A score is the mean distance from a limb's tip to its goal, in limb lengths.
"""

import numpy as np
import robot
from tabulate import tabulate
from tqdm import trange

from dojix.sim import d1

RECIPE = d1.Recipe(sizes=(robot.OBSERVATIONS, 63, robot.ACTUATORS), format="bfloat16", momentum=0.8)
TASKS = range(len(robot.TASKS))
RATE = 0.2


def lesson(trainer: d1.Trainer, rng: np.random.Generator, steps: int, *, perturbed: bool) -> None:
    """Node n sees only task n."""
    seen = np.stack([robot.observe(rng, task, steps * RECIPE.batch, perturbed=perturbed) for task in TASKS])
    trainer.fit(seen, robot.demonstrate(seen), rate=RATE, share=False)


def scores(trainer: d1.Trainer, *, perturbed: bool) -> np.ndarray:
    """By node and task, on trials that no node has seen."""
    rng = np.random.default_rng(1)
    trials = np.concatenate([robot.observe(rng, task, RECIPE.batch, perturbed=perturbed) for task in TASKS])
    reached = robot.tips(trainer.predict(np.stack([trials for _ in TASKS])))
    return np.abs(reached - robot.goals(trials)).reshape(len(TASKS), len(TASKS), -1).mean(axis=-1)


def imitate(trainer: d1.Trainer, rng: np.random.Generator) -> None:
    lesson(trainer, rng, 40, perturbed=False)


def practise(trainer: d1.Trainer, rng: np.random.Generator) -> None:
    lesson(trainer, rng, 80, perturbed=True)


def share(trainer: d1.Trainer, rng: np.random.Generator) -> None:
    """One average blurs the four policies, so the nodes go on practising between averages."""
    for _ in trange(40, unit="round", delay=2, leave=False):
        lesson(trainer, rng, 3, perturbed=True)
        trainer.average()


def main(trainer: d1.Trainer) -> dict[str, np.ndarray]:
    rng, results = np.random.default_rng(0), {}
    for stage in (imitate, practise, share):
        stage(trainer, rng)
        plain, results[stage.__name__] = (scores(trainer, perturbed=each) for each in (False, True))
        rows = [[f"node {n}", plain[n, n], *results[stage.__name__][n]] for n in TASKS]
        headers = [stage.__name__, "own task, as shown", *(f"{task}, moved" for task in robot.TASKS)]
        print(tabulate(rows, headers, floatfmt=".3f"), end="\n\n", flush=True)
    return results


if __name__ == "__main__":
    with d1.Device(mesh=(2, 2)) as device:
        main(d1.Trainer(device, RECIPE))
