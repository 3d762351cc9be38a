"""Trying how a `VectorEnv` starts new episodes. Were that misread, every return and length would be wrong."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, VectorWrapper

from novelty_envs.batched import ABORTED, RUNNING
from novelty_envs.documents import InputError
from novelty_envs.outside.reader import Reader
from novelty_envs.outside.rows import Rows
from novelty_envs.outside.vector import Vector, declared_mode
from novelty_envs.stepping import random_actions, stepping

COPIES, RESETS = 7, 8  # that are tried, and how often they are reset to see what their starts have in common
ENDS, LONGEST = 14, 2000  # play stops after so many episodes, or so many steps
STEPS_BEFORE_A_RESET = 2
FAR = 0.5  # of the mean distance from an observation to a start
DECLARE = 'Set metadata["autoreset_mode"] to the AutoresetMode that it keeps to'


class Call(NamedTuple):
    """What a call of `reset` or `step` returned."""

    seen: np.ndarray  # [env, feature]: all the agents' observations, side by side
    is_quiet: np.ndarray  # [env]: there was no reward and no flag


class _Recorded(VectorWrapper):
    def __init__(self, env: Any, rows: Rows) -> None:
        super().__init__(env)
        self._agents, self.calls = rows.agents, list[Call]()

    def _note(self, observations: Any, *signals: Any) -> None:
        seen = [np.zeros((self.num_envs, len(agent.scale))) for agent in self._agents]
        for agent, own, rows in zip(self._agents, observations, seen, strict=False):
            agent.write_batch(own, rows)
        is_quiet = np.ones(self.num_envs, bool)
        for signal in signals:
            by_copy = np.asarray(signal).T if isinstance(signal, tuple) else np.asarray(signal)
            if by_copy.shape[:1] == is_quiet.shape:  # any other shape is the reader's to refuse
                is_quiet &= ~by_copy.reshape(self.num_envs, -1).any(axis=1)
        self.calls.append(Call(np.hstack(seen), is_quiet))

    def reset(self, **arguments: Any) -> Any:
        self._note((result := self.env.reset(**arguments))[0])
        return result

    def close(self, **arguments: Any) -> None:
        """Gymnasium calls this as a wrapper is collected, and the environment outlives this one."""

    def step(self, actions: Any) -> Any:
        self._note(*(result := self.env.step(actions))[:4])
        return result


class _Starts:
    """An observation looks like a start if it has every feature in which all the real starts agree."""

    def __init__(self, env: _Recorded) -> None:
        for seed in range(RESETS):
            env.reset(seed=seed * COPIES)
        starts = np.vstack([call.seen for call in env.calls])
        self.seen, self._start, self._is_fixed = starts, starts[0], (starts == starts[0]).all(axis=0)

    def include(self, seen: np.ndarray) -> np.ndarray:
        return (seen == self._start)[..., self._is_fixed].all(axis=-1)


def refuse_unclear_restarts(name: str, env: Any, rows: Rows) -> None:
    """Plays at random, and compares what follows the end of an episode with what the declared mode says."""
    mode, recorded, rng = declared_mode(env), _Recorded(env, rows), np.random.default_rng(0)
    starts, calls = _Starts(recorded), recorded.calls
    reader = Reader(name, Vector(recorded, rows), rows, range(env.num_envs), 0)
    ends: list[tuple[int, int]] = []  # of episodes: the number of the call, and the copy

    def choose(*_: object) -> np.ndarray:
        return random_actions(reader.observations, rows.description, rng)

    if mode == AutoresetMode.DISABLED:
        for _ in stepping(reader, choose, range(STEPS_BEFORE_A_RESET)):
            pass
        reader.reset(np.arange(env.num_envs) == 0)
        _refuse_if_others_restart(calls[-2].seen[1:], calls[-1].seen[1:], starts)
    for _ in stepping(reader, choose, range(min(LONGEST, rows.adapter.max_steps - 1))):
        if len(ends) >= ENDS:
            break
        has_ended = (reader.outcomes != RUNNING) & (reader.outcomes != ABORTED)
        ends += [(len(calls) - 1, copy) for copy in np.flatnonzero(has_ended).tolist()]
    ends = [(call, copy) for call, copy in ends if call + 1 < len(calls)]
    last, following = ([calls[call + later] for call, _ in ends] for later in (0, 1))
    copies = [copy for _, copy in ends]
    if problem := _problem(
        mode,
        ends_on_a_start=[starts.include(call.seen[copy]) for call, copy in zip(last, copies, strict=True)],
        then_starts=[starts.include(call.seen[copy]) for call, copy in zip(following, copies, strict=True)],
        then_is_quiet=[call.is_quiet[copy] for call, copy in zip(following, copies, strict=True)],
    ):
        raise InputError(problem)


def _refuse_if_others_restart(before: np.ndarray, after: np.ndarray, starts: _Starts) -> None:
    """Noise changes an observation too, but by less than a new start would."""
    is_far = np.abs(after - before).mean() > FAR * np.abs(starts.seen[:, None] - before).mean()
    if starts.include(after).all() and (is_far or not starts.include(before).all()):
        raise InputError(
            "its `reset` seems to ignore options['reset_mask']: the other copies' observations look like new "
            "starts too. With AutoresetMode.DISABLED it must restart only those, and return the others' "
            "observations again"
        )


def _problem(
    mode: AutoresetMode | None, ends_on_a_start: list, then_starts: list, then_is_quiet: list
) -> str | None:
    """The lists say of each episode what its last step returned, and what the call after that did."""
    if mode is None and not then_starts:
        return f"no episode ended within {LONGEST:,} steps, so it is unclear how it restarts. {DECLARE}"
    if mode == AutoresetMode.SAME_STEP:
        is_wrong = ends_on_a_start and not any(ends_on_a_start)
        return f"the step that ends an episode does not return a new one's start. {DECLARE}" if is_wrong else None
    if mode == AutoresetMode.DISABLED:
        is_wrong = then_starts and not any(then_starts)
        return "`reset` does not restart the copies that options['reset_mask'] names" if is_wrong else None
    if then_starts and all(ends_on_a_start) and not (any(then_starts) and all(then_is_quiet)):
        return (
            "it seems to restart within the step that ends an episode. Set metadata['autoreset_mode'] to "
            "AutoresetMode.SAME_STEP, and put the last observations into the infos as `final_obs`"
        )
    if then_starts and not any(then_starts):
        return f"the step after the end of an episode does not start a new one. {DECLARE}"
    if mode is None and all(ends_on_a_start):
        return f"its observations do not show how it restarts. {DECLARE}"
    return None
