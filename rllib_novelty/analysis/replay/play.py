"""`play`: a saved team in its environment, without learning."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from novelty_envs.batched import RUNNING, SUCCESS, BatchedEnv, Description
from novelty_envs.documents import InputError
from novelty_envs.global_seeds import seeded_globals
from novelty_envs.stepping import stepping
from rllib_novelty.analysis.replay.changed_task import as_trained_on, changed_task, refuse_misfit
from rllib_novelty.analysis.replay.policy import Policy, load_policy

FRAME_MILLISECONDS, LAST_MILLISECONDS = 100, 1200
MAX_FRAMES = 1000


def _episodes(
    env: BatchedEnv, played: Description, policy: Policy, greedy: bool, frames: list | None
) -> Iterator[tuple]:
    """Yields the figures of one episode after another. The first one's pictures are added to `frames`."""

    def choose(time: int, has_reset: bool) -> np.ndarray:
        rows = as_trained_on(env.observations[:, 0], policy.env, played)
        return policy.choose(rows, greedy)[:, None].astype(played.action_type)

    rewards = []
    for _ in stepping(env, choose, itertools.count()):
        rewards.append(float(env.rewards.mean(dtype=float)))
        if frames and len(frames) < MAX_FRAMES:
            frames.append(Image.fromarray(env.render(0)))
        for agent in np.flatnonzero(env.endings[:, 0]).tolist():
            policy.reset(agent)
        if env.outcomes[0] != RUNNING:
            policy.reset()
            yield bool(env.outcomes[0] == SUCCESS), sum(rewards), len(rewards), int(env.milestones_reached[0])
            rewards, frames = [], None


def play(
    folder: str | Path,
    *,
    episodes: int = 10,
    greedy: bool = False,
    gif: str | Path | None = None,
    seed: int = 0,
    trust_code: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Play a trial's saved policies, and return a row for each episode. `gif` names a file for the first one.

    `overrides` are `--set`: keys that change the task, under which the policies stay as they are.
    A run on an environment of a user's own holds or names Python code, which is run only with `trust_code`.
    """
    if episodes < 1 or seed < 0:
        raise InputError(f"expected 1 or more episodes and a seed of 0 or more, got {episodes} and {seed}")
    if gif and not (Path(gif).suffix.lower() == ".gif" and Path(gif).expanduser().parent.is_dir()):
        raise InputError(f"--gif {gif}: expected a name that ends in .gif, in a folder that exists")
    policy = load_policy(folder, seed, trust_code=trust_code)
    if policy.config.family.runs_user_code and not trust_code:
        raise InputError(
            f"playing {folder} runs the Python code of {policy.config.env}. To allow it, add --trust-code"
        )
    task = changed_task(policy.config, overrides) if overrides else policy.config.task()
    refuse_misfit(policy.env, description := task.describe())
    with seeded_globals(seed % 2**32), contextlib.closing(task.batched([seed])) as env:
        frames = [Image.fromarray(env.render(0))] if gif else []
        rows = list(itertools.islice(_episodes(env, description, policy, greedy, frames), episodes))
    if gif:
        durations = [FRAME_MILLISECONDS] * (len(frames) - 1) + [LAST_MILLISECONDS]
        frames[0].save(Path(gif).expanduser(), save_all=True, append_images=frames[1:], duration=durations, loop=0)
    played = pd.DataFrame(rows, columns=["success", "return", "length", "checkpoints"])
    return played if env.judged else played.assign(success=None)
