"""What the flags, masks, rewards and infos of a user's environment mean.

docs/reference/environment-rules.md has the same as a table.

They mean the same whether they come from a PettingZoo, RLlib or tuple environment, or from a `VectorEnv`.
"""

import random
from collections.abc import Sequence

import numpy as np

from novelty_envs.batched import ABORTED, RUNNING, SUCCESS, TERMINATED, TIME_LIMIT, BatchedEnv
from novelty_envs.documents import InputError
from novelty_envs.outside.adapter import Step
from novelty_envs.outside.conditions import Judge
from novelty_envs.outside.infos import InfoMetrics
from novelty_envs.outside.rows import Rows
from novelty_envs.outside.source import FLOAT64_ERROR, Source
from novelty_envs.user_code import blamed

LARGEST_REWARD = float(np.finfo(np.float32).max)
NO_FLAGS = (
    "an agent left with neither `terminated` nor `truncated`. Its value is not bootstrapped, "
    "and the condition `terminated` does not hold"
)
NO_TURNS = "Taking turns is not supported"


class Reader(BatchedEnv):
    """A user's environments cannot be saved, so a resumed run starts new episodes.

    A reset is no step. Where only a call of `step` can restart an episode while others go on, the agents are absent
    from that call: nothing is learned from it, and it is part of no episode.
    """

    def __init__(self, name: str, source: Source, rows: Rows, seeds: Sequence[int], state_size: int) -> None:
        """`name` is what an error is blamed on."""
        self.source, self._results, self._rows = source, source.results, rows
        self._name, self._seeds, self._state_size = name, seeds, state_size
        self._judge, self._infos = Judge(rows), InfoMetrics(rows.adapter.infos, len(seeds), rows.warnings)
        self._stays_as_dead = rows.adapter.pays_departed or source.keeps_flagged

        shape = len(rows.agents), len(seeds)
        self.observations = np.zeros(self._results.rows.shape, np.float32)
        self.rewards, self.endings = np.zeros(shape), np.zeros(shape, np.int8)
        self.outcomes, self.milestones_reached = np.zeros(len(seeds), np.int8), np.zeros(len(seeds), np.int32)
        self.metrics, self.warnings = self._infos.values, rows.warnings

        # Who acts next; who has acted in this episode and has left since; and of those, who left without a flag.
        self._acting, self._departed, self._unflagged = np.zeros((3, *shape), bool)
        self._took_part = np.zeros(shape, bool)  # it has acted in this episode, or has been rewarded
        self.team_sizes: np.ndarray = np.ones(len(seeds), np.int64)
        # What is sent for those who do not act, where a source needs an action from all.
        self._idle_actions = rows.actions.first_allowed(np.repeat(rows.actions.everything[:, None], len(seeds), 1))
        self._episodes, self._lengths = np.zeros((2, len(seeds)), np.int64)  # that have started; of the running one
        self._paid, self._rounding = np.zeros((2, len(seeds)))  # all its rewards, and a bound on their sum's error
        self._start(np.ones(len(seeds), bool), afresh=True)

    def reset(self, which: np.ndarray) -> None:
        self._start(which != 0, afresh=False)

    def _seed_of(self, index: int) -> int:
        """Each episode has a seed of its own."""
        return random.Random(f"{self._seeds[index]} {self._episodes[index]}").getrandbits(31)

    def _start(self, which: np.ndarray, afresh: bool) -> None:
        results = self._results
        with blamed(self._name):
            if which.any():
                self.source.start(which, self._seed_of, afresh)
                self._episodes += which
                for array in (self.outcomes, self.milestones_reached, self._lengths, self._paid, self._rounding):
                    array[which] = 0
                self._departed[:, which] = self._unflagged[:, which] = self._took_part[:, which] = False
                self._infos.values[:, which] = np.nan
                if not results.listed[:, which].any(axis=0).all():
                    raise InputError("reset left no agent to act")
                np.copyto(self._acting, results.listed & ~results.is_restarting, where=which)
                self._read_masks(which)
            self._show(self._acting)  # without those who have left, whose last observations have been read

    def step(self, actions: np.ndarray) -> int:
        is_restarting = self._results.is_restarting.copy()
        with blamed(self._name):
            if not self._acting.all():
                actions = actions.copy()
                actions[~self._acting] = self._idle_actions[~self._acting]
            self.source.step(self._rows.actions.in_their_spaces(actions))
            self._lengths += 1
            self._read_rewards(is_restarting)
            last_looks, has_terminated = self._read_flags(is_restarting)
            self._read_masks(slice(None))
            self._rows.allow_all(self._results.rows, last_looks)
            self._show(self._acting | last_looks)
            self._read_infos(is_restarting, has_terminated)
        return int(np.count_nonzero(self.endings))

    def _refuse_any(self, agents: np.ndarray, fault: str) -> None:
        """`agents` is [agent, env], and `fault` is said of the first of them."""
        if agents.any():
            raise InputError(f"{self._rows.agents[np.argwhere(agents)[0, 0]].name} {fault}")

    def _read_rewards(self, is_restarting: np.ndarray) -> None:
        """An agent's reward before its first action counts in the return alone."""
        self.rewards[:] = np.where(is_restarting, 0, self._results.rewards)
        sizes = np.abs(self.rewards)
        if not sizes.max() <= LARGEST_REWARD:
            agent, index = np.argwhere(~(sizes <= LARGEST_REWARD))[0]
            got = f"{self._rows.agents[agent].name} got {self.rewards[agent, index]}"
            raise InputError(f"a reward is not finite as a float32: {got}")
        if not self._stays_as_dead:
            self._refuse_any(
                self._departed & (sizes > 0),
                "was rewarded after it had left the episode, and could not learn from that. "
                "Set adapter.pays_departed to credit such rewards to its last step",
            )
        self._took_part |= self._acting | (sizes > 0)
        self.team_sizes[:] = np.maximum(self._took_part.sum(axis=0), 1)
        self._paid += self.rewards.sum(axis=0)
        of_the_sum = np.abs(self._paid) * (self._paid % 1 != 0) * FLOAT64_ERROR
        self._rounding += (sizes * self._results.precision / 2 + (sizes > 0) * of_the_sum).sum(axis=0)

    def _read_flags(self, is_restarting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Writes the endings, the outcomes and who acts next.

        Returns who gets a last observation, [agent, env], and where the whole episode has terminated, [env].
        """
        results, acted = self._results, self._acting
        is_flagged = results.terminated | results.truncated
        stays = (acted if self.source.keeps_flagged else results.listed) & ~is_flagged
        leaves, goes_on = acted & ~stays, stays.any(axis=0)
        is_cut = goes_on & (self._lengths >= self._rows.adapter.max_steps)
        if not self.source.can_be_cut and is_cut.any():
            raise InputError("an episode has reached adapter.max_steps, and only the environment can end it")
        is_over = is_cut | ~goes_on
        self.source.look_back(is_over)

        # Both flags mean that the episode terminated on the last step that it had.
        is_truncated = results.truncated & (~results.terminated | self.source.both_flags_mean_time_limit)
        runs_out = (leaves & is_truncated) | (acted & stays & is_cut)
        self.endings[:] = np.where(runs_out, TIME_LIMIT, np.where(acted & stays, RUNNING, TERMINATED))
        self.outcomes[:] = np.where(is_over, np.where(runs_out.any(axis=0), TIME_LIMIT, TERMINATED), RUNNING)
        has_terminated = self.outcomes == TERMINATED
        if not self.source.keeps_flagged:
            has_terminated &= ~self._read_comings_and_goings(stays, leaves & ~is_flagged, runs_out)

        self._acting = stays & ~is_over
        self._departed = (self._departed | (leaves & ~is_over)) & ~self._acting  # who comes back starts a new life
        if self._stays_as_dead:
            np.copyto(self.endings, self.outcomes, where=self._departed)
        self.outcomes[is_restarting] = ABORTED
        return acted & ~self._acting & results.observed & (is_over | (not self._stays_as_dead)), has_terminated

    def _read_comings_and_goings(
        self, stays: np.ndarray, unflagged: np.ndarray, runs_out: np.ndarray
    ) -> np.ndarray:
        """For an environment that lists its agents. Returns where one has left without a flag, [env]."""
        self._refuse_any(stays & self._unflagged, f"skipped a step, though it was not done. {NO_TURNS}")
        self._refuse_any(
            runs_out & ~self._results.observed,
            "was truncated without a last observation, from which its value would be bootstrapped",
        )
        if unflagged.any():
            self._rows.warnings.add(NO_FLAGS)
            self._unflagged |= unflagged
        return np.asarray(unflagged.any(axis=0))

    def _read_masks(self, which: np.ndarray | slice) -> None:
        """Of the copies in `which`. An agent that is done is sent the first action that its mask allows."""
        self._refuse_any(
            self._acting & ~self._results.observed, f"got no observation, though it is not done. {NO_TURNS}"
        )
        if self._rows.has_met_a_mask:
            masks = self._results.rows[..., self._rows.description.mask_columns]
            self._rows.check_masks(masks, self._acting)
            self._idle_actions[:, which] = self._rows.actions.first_allowed(masks[:, which])

    def _show(self, present: np.ndarray) -> None:
        if not present.all():
            self._results.rows[~present] = 0
        self._rows.finish(self._results.rows, self.observations)

    def _read_infos(self, is_restarting: np.ndarray, has_terminated: np.ndarray) -> None:
        """Logs the numbers that `adapter.infos` names, and asks the checkpoints and the condition for success."""
        is_over = (self.outcomes != RUNNING) & ~is_restarting
        for index in np.flatnonzero(~is_restarting).tolist() if self._infos.keys else ():
            self._infos.add(index, self.source.infos(index), is_over[index])
        for index in np.flatnonzero(~is_restarting if self._judge.has_milestones else is_over).tolist():
            step = Step(
                *self.source.returned(index),
                team_return=float(self._paid[index] / self.team_sizes[index]),
                env=self.source.env(index),
                is_over=bool(is_over[index]),
                has_terminated=bool(has_terminated[index]),
                rounding=float(self._rounding[index] / self.team_sizes[index]),
            )
            self.milestones_reached[index] = self._judge.milestones(step, int(self.milestones_reached[index]))
            if step.is_over and self._judge.has_succeeded(step):
                self.outcomes[index] = SUCCESS

    @property
    def judged(self) -> bool:  # type: ignore[override]
        return self._judge.has_judged

    def global_state(self) -> np.ndarray:
        with blamed(self._name):
            states = self.source.states()
            if any(len(state) != self._state_size for state in states) or not np.isfinite(states).all():
                raise InputError(
                    f"state() should always give {self._state_size} finite numbers, as it did at first"
                )
        return np.array(states, np.float32)

    def get_state(self) -> dict[str, np.ndarray]:
        return {"episodes": self._episodes.copy(), "judged": np.full(len(self._episodes), self.judged)}

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        self._episodes[:] = state["episodes"]
        self._judge.has_judged = self.judged or bool(np.any(state.get("judged", False)))
        self._start(np.ones(len(self._episodes), bool), afresh=True)

    def render(self, env: int) -> np.ndarray:
        with blamed(self._name):
            if np.ndim(image := self.source.render(env)) != 3:
                raise InputError(
                    "render gave no image. Many environments need `render_mode: rgb_array` in env_config"
                )
        return np.asarray(image, np.uint8)

    def close(self) -> None:
        with blamed(self._name):
            self.source.close()
