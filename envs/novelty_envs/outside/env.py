"""Copies of a user's environment, stepped one after another."""

import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from novelty_envs.batched import RUNNING, SUCCESS, TERMINATED, TIME_LIMIT, BatchedEnv
from novelty_envs.documents import InputError
from novelty_envs.outside.adapter import Step, condition
from novelty_envs.user_code import blamed

if TYPE_CHECKING:
    from novelty_envs.outside.task import Outside


def first_observations(env: Any, seed: int) -> tuple[dict, dict]:
    result = env.reset(seed=seed)
    if not (isinstance(result, tuple) and len(result) == 2 and all(isinstance(part, dict) for part in result)):
        raise InputError("reset should return two dicts by agent: observations and infos")
    return result


class Copies(BatchedEnv):
    """They cannot be saved, so a resumed run starts new episodes."""

    def __init__(self, task: "Outside", seeds: Sequence[int]) -> None:
        self._task, self._rows, self._seeds = task, task.rows(), list(seeds)
        self._conditions = [condition(text, task.sources) for text in task.adapter.checkpoints]
        self._succeeded = condition(task.adapter.success, task.sources) if task.adapter.success else None
        self._first_actions = np.array([[agent.first_action] for agent in task.agents])
        self._envs = [task.make() for _ in seeds]
        shape = len(task.agents), len(seeds)
        self._raw, self.observations = np.zeros((2, *shape, self._rows.description.row_size), np.float32)
        self.rewards, self.endings = np.zeros(shape, np.float32), np.zeros(shape, np.int8)
        self.outcomes, self.milestones_reached = np.zeros(len(seeds), np.int8), np.zeros(len(seeds), np.int32)
        self._live: list[dict[Any, int]] = [{} for _ in seeds]  # names and numbers of those who act next
        self._episodes, self._elapsed, self._returns = [0] * len(seeds), [0] * len(seeds), [0.0] * len(seeds)
        self.reset(np.ones(len(seeds), np.int8))

    def reset(self, which: np.ndarray) -> None:
        with blamed(self._task.factory):
            for index in np.flatnonzero(which).tolist():
                seed = random.Random(f"{self._seeds[index]} {self._episodes[index]}").getrandbits(31)
                observations, infos = first_observations(env := self._envs[index], seed)
                self._episodes[index] += 1
                self._elapsed[index], self._returns[index] = 0, 0.0
                self.outcomes[index] = self.milestones_reached[index] = self._raw[:, index] = 0
                self._live[index] = {name: self._rows.number(name) for name in _acting(env, observations)}
                for name, number in self._live[index].items():
                    self._rows.write(number, observations[name], infos.get(name), self._raw[number, index])
            for number, index in np.argwhere(self.endings).tolist():
                if number not in self._live[index].values():
                    self._raw[number, index] = 0  # it has left, and its last observation has been read
            self._rows.finish(self._raw, self.observations)

    def step(self, actions: np.ndarray) -> int:
        self.rewards[:], self.endings[:] = 0, TERMINATED
        with blamed(self._task.factory):
            for index, chosen in enumerate((actions + self._first_actions).T.tolist()):
                result = self._envs[index].step(
                    {name: chosen[number] for name, number in self._live[index].items()}
                )
                if not isinstance(result, tuple) or len(result) != 5:
                    raise InputError(
                        "step should return five dicts: observations, rewards, terminations, truncations, infos"
                    )
                self._take(index, *result)
            if not np.isfinite(self.rewards).all():
                raise InputError("a reward is not finite")
            self._rows.finish(self._raw, self.observations)
        return int(np.count_nonzero(self.endings))

    def _take(
        self, index: int, observations: dict, rewards: dict, terminated: dict, truncated: dict, infos: dict
    ) -> None:
        env, rows, acted, self._live[index] = self._envs[index], self._rows, self._live[index], {}
        for name, reward in rewards.items():
            self.rewards[rows.number(name), index] = reward
            self._returns[index] += reward / len(rows.numbers)
        self._elapsed[index] += 1
        staying = [name for name in _acting(env, observations) if not (terminated.get(name) or truncated.get(name))]
        all_terminated = terminated.get("__all__", False)
        is_over = all_terminated or truncated.get("__all__") if "__all__" in terminated else not staying
        is_over = is_over or self._elapsed[index] >= self._task.adapter.max_steps

        for name in () if is_over else staying:
            number = self._live[index][name] = rows.number(name)
            rows.write(number, observations[name], infos.get(name), self._raw[number, index])
            self.endings[number, index] = RUNNING if name in acted else TERMINATED
        for name, number in acted.items():
            if name in self._live[index]:
                continue
            flagged = terminated.get(name) or truncated.get(name)
            if not (is_over or flagged or name not in getattr(env, "agents", ())):
                raise InputError(f"{name} got no observation, though it is not done. Taking turns is not supported")
            if name in observations:
                rows.write(number, observations[name], None, self._raw[number, index], acts=False)
            goes_on = truncated.get(name) or (is_over and (name in staying or truncated.get("__all__")))
            if goes_on and not terminated.get(name, all_terminated) and (flagged or not all_terminated):
                self.endings[number, index] = TIME_LIMIT

        due = self.milestones_reached[index] if self._conditions else 0
        if is_over or due < len(self._conditions):
            step = Step(observations, rewards, terminated, truncated, infos, self._returns[index], env)
            while due < len(self._conditions) and self._conditions[due](step):
                self.milestones_reached[index] = due = due + 1
            if is_over:
                cut = (self.endings[:, index] == TIME_LIMIT).any()
                won = self._succeeded and self._succeeded(step)
                self.outcomes[index] = SUCCESS if won else TIME_LIMIT if cut else TERMINATED

    def get_state(self) -> dict[str, np.ndarray]:
        return {"episodes": np.array(self._episodes)}

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        self._episodes = state["episodes"].tolist()
        self.reset(np.ones_like(self.outcomes))

    def render(self, env: int) -> np.ndarray:
        with blamed(self._task.factory):
            if np.ndim(image := self._envs[env].render()) != 3:
                raise InputError(
                    "render gave no image. Many environments need `render_mode: rgb_array` in env_config"
                )
        return np.asarray(image, np.uint8)

    def close(self) -> None:
        with blamed(self._task.factory):
            for env in self._envs:
                env.close()


def _acting(env: Any, observations: dict) -> Any:
    """RLlib asks for the actions of those who observe, and PettingZoo for those of `agents`."""
    return (
        observations
        if hasattr(env, "get_observation_space")
        else [name for name in env.agents if name in observations]
    )
