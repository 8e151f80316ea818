"""Synthetic demonstrations, from a kinematic model: six planar limbs of 13 joints, so 78 actuators."""

import numpy as np

LIMBS, JOINTS = 6, 13
ACTUATORS = LIMBS * JOINTS
TASKS = ("walk", "wave", "reach", "crouch")
OBSERVATIONS = len(TASKS) + 4
"""Which task it is, the sine and cosine of its phase, and how far its goal has been moved in x and y."""
FURTHEST_SHIFT = 0.12
"""In lengths of a limb."""
_REST = np.full((LIMBS, JOINTS), 0.15)
_ITERATIONS, _DAMPING = 30, 0.01


def tips(angles: np.ndarray) -> np.ndarray:
    """Where each limb ends, as x + iy from its root."""
    return _links(angles.reshape(*angles.shape[:-1], LIMBS, JOINTS)).sum(axis=-1)


def goals(observations: np.ndarray) -> np.ndarray:
    """Where each limb should end."""
    task, (sine, cosine, x, y) = (
        observations[..., : len(TASKS)],
        np.moveaxis(observations[..., -4:, None], -2, 0),
    )
    limb, turn = np.arange(LIMBS), cosine + 1j * sine
    moves = (
        0.15 * turn * (-1.0) ** limb,
        (limb < 2) * (0.25 * sine + 0.05j) - 0.1,
        (0.2 - 0.25j) * (1 + cosine) / 2 * (limb % 3 == 0) - 0.15j,
        -(0.15 + 0.2j) * (1 + sine) / 2 + 0.1 + 0 * limb,
    )
    moved = sum(task[..., n, None] * move for n, move in enumerate(moves))
    return 0.75 * _links(_REST).sum(axis=-1) + moved + FURTHEST_SHIFT * (x + 1j * y)


def observe(rng: np.random.Generator, task: int, count: int, *, perturbed: bool) -> np.ndarray:
    phase, shift = rng.uniform(0, 2 * np.pi, count), perturbed * rng.uniform(-1, 1, (2, count))
    return np.column_stack(
        [np.tile(np.eye(len(TASKS))[task], (count, 1)), np.sin(phase), np.cos(phase), *shift]
    )


def demonstrate(observations: np.ndarray) -> np.ndarray:
    """The angles that reach the goals, by damped least squares from the pose at rest."""
    wanted = goals(observations)
    angles = np.broadcast_to(_REST, (*wanted.shape, JOINTS)).copy()
    for _ in range(_ITERATIONS):
        beyond = np.cumsum(_links(angles)[..., ::-1], axis=-1)[..., ::-1]  # From each joint to the tip.
        jacobian, miss = np.stack([-beyond.imag, beyond.real], axis=-2), wanted - beyond[..., 0]
        square = jacobian @ jacobian.mT + _DAMPING * np.eye(2)
        angles += (
            0.5
            * (jacobian.mT @ np.linalg.solve(square, np.stack([miss.real, miss.imag], -1)[..., None]))[..., 0]
        )
    return angles.reshape(*wanted.shape[:-1], ACTUATORS)


def _links(angles: np.ndarray) -> np.ndarray:
    return np.exp(1j * np.cumsum(angles, axis=-1)) / JOINTS
