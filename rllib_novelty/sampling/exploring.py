"""How a team acts in training while it explores. Both ways end by themselves as it learns the task.

**Correlated action sampling.** Agents who sample independently seldom do one thing at once: three who must all take
one action of six do so on one step in 216. So on some steps all sample with one random number. Each one's own
distribution stays as it is.

**Exploration workers.** A policy that follows a bonus drops the actions that change nothing yet, such as lifting
food alone. So in some environments the team ignores its policy. It takes allowed actions at random, and holds each
for a few steps (after Dabney et al., 2021). PPO learns nothing from these steps, which are not its policy's, but
their wins go into the self-imitation buffer.
"""

import numpy as np

from rllib_novelty.algorithms.ppo_config import Ppo

LONGEST_HOLD = 6  # steps, on average


def explored(uniforms: np.ndarray, ppo: Ppo, exploration: float, rng: np.random.Generator) -> list[np.ndarray]:
    """The policies' random numbers [time, agent, env], some now shared, and the workers' [time, agent, worker].

    `exploration` is the learner's, from 0 to 1.
    """
    length, num_agents, num_envs = uniforms.shape
    is_shared = rng.random((length, 1, num_envs)) < ppo.shared_draws * exploration
    num_explorers = int(ppo.scouts * exploration * num_envs)
    held = _held_numbers(rng, (length, 1 if ppo.shared_draws else num_agents, num_explorers))
    return [
        np.where(is_shared, uniforms[:, :1], uniforms),
        np.broadcast_to(held, (length, num_agents, num_explorers)),
    ]


def _held_numbers(rng: np.random.Generator, shape: tuple[int, int, int]) -> np.ndarray:
    """Each worker has a mean hold of its own, from 1 to `LONGEST_HOLD`, drawn evenly on a logarithmic scale."""
    is_new = rng.random(shape) < 1 / LONGEST_HOLD ** rng.random(shape[-1])
    drawn_at = np.maximum.accumulate(np.where(is_new, np.arange(shape[0])[:, None, None], 0))
    return np.take_along_axis(rng.random(shape), drawn_at, axis=0)


def explorers_actions(numbers: np.ndarray, masks: np.ndarray, num_actions: int) -> np.ndarray:
    """The actions that lie as far along the allowed ones as `numbers` [agent, worker] lie from 0 to 1.

    `masks` are [agent, worker, action], and have no columns where the task has none.
    """
    if not masks.shape[-1]:
        return (numbers * num_actions).astype(np.int32)
    allowed_so_far = masks.cumsum(axis=-1)
    return (allowed_so_far > numbers[..., None] * allowed_so_far[..., -1:]).argmax(axis=-1)
