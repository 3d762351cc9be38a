"""`play`: a saved team in its environment, without learning."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from PIL import Image

from novelty_envs.batched import Description, Task
from novelty_envs.documents import InputError
from novelty_envs.global_seeds import seeded_globals
from rllib_novelty.analysis.replay.changed_task import as_trained_on, changed_task, refuse_misfit
from rllib_novelty.analysis.replay.policy import load_policy
from rllib_novelty.fast import switch
from rllib_novelty.sampling.evaluation import play_episodes

FRAME_MILLISECONDS, LAST_MILLISECONDS = 100, 1200
MAX_FRAMES = 1000


class _Watched:
    """A task and its one environment, whose observations are laid out as in training.

    It films the first episode.
    """

    def __init__(self, task: Task, trained: Description, films: bool) -> None:
        self._task, self._trained, self._played = task, trained, task.describe()
        refuse_misfit(trained, self._played)
        self._films, self.frames = films, list[Image.Image]()
        self.observations = np.empty((trained.num_agents, 1, trained.row_size), np.float32)

    def describe(self) -> Description:
        return replace(self._trained, metrics=())

    def batched(self, seeds: Sequence[int]) -> Self:
        self._env = self._task.batched(seeds)
        self._look()
        return self

    def step(self, actions: np.ndarray) -> int:
        needs_reset = self._env.step(actions)
        self._look()
        self._films &= not self._env.outcomes[0]
        return needs_reset

    def reset(self, which: np.ndarray) -> None:
        self._env.reset(which)
        self._look(is_new=False)

    def _look(self, is_new: bool = True) -> None:
        self.observations[:, 0] = as_trained_on(self._env.observations[:, 0], self._trained, self._played)
        if is_new and self._films and len(self.frames) < MAX_FRAMES:
            self.frames.append(Image.fromarray(self._env.render(0)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)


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
    if not overrides:
        policy.config.refuse_without_secrets("env_config")
    task = changed_task(policy.config, overrides) if overrides else policy.config.task()
    switch.install()
    watched: Any = _Watched(task, policy.env, films=bool(gif))
    with seeded_globals(seed % 2**32):
        shape = policy.config.common.rollout_length, 1
        played = play_episodes(watched, policy.actors, np.random.default_rng(seed), episodes, shape, greedy)
    frames = watched.frames
    if gif:
        durations = [FRAME_MILLISECONDS] * (len(frames) - 1) + [LAST_MILLISECONDS]
        frames[0].save(Path(gif).expanduser(), save_all=True, append_images=frames[1:], duration=durations, loop=0)
    success = played.successes == 1 if watched.judged else None
    counts = {"length": played.lengths.astype(int), "checkpoints": played.milestones.astype(int)}
    return pd.DataFrame({"success": success, "return": played.returns} | counts)
