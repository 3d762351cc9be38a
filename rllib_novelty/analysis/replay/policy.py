"""A trained team's policies, from its checkpoint."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from novelty_envs.documents import InputError
from novelty_envs.user_code import is_reference
from rllib_novelty.analysis.reading.run import read_run
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.models.actors import Actors
from rllib_novelty.models.distributions import GREEDY
from rllib_novelty.runs.checkpoint import newest, unpack

log = logging.getLogger(__name__)


class Policy:
    """Every agent's actor. It plays one episode at a time: call `reset` between them."""

    def __init__(self, config: TrialConfig, weights: dict[str, Any], seed: int) -> None:
        self.config, self.env, self._rng = config, config.task().describe(), np.random.default_rng(seed)
        self.actors = Actors(config, self.env)
        self.actors.load(weights)
        self._carried = self.actors.carried(1)
        self.reset()

    def reset(self) -> None:
        """Begin an episode, with empty memories and a new latent."""
        self._opening, self._needs_latent = np.ones((self.env.num_agents, 1), bool), True

    def act(
        self,
        observations: Mapping[Any, Any],
        infos: Mapping[Any, Any] | None = None,
        greedy: bool = False,
        *,
        agents: Collection | None = None,
    ) -> dict:
        """One step's actions, from its observations and infos as the environment has them.

        `agents` are those that act, such as `env.agents`, and by default all that have an observation. As in
        training, an agent that is away for a step comes back with an empty memory.
        """
        rows, numbers = np.zeros((self.env.num_agents, self.env.row_size), np.float32), {}
        for name in observations if agents is None else agents:
            numbers[name], row = self.env.row_of(name, observations[name], (infos or {}).get(name, {}))
            rows[numbers[name]] = row
        actions = self.choose(rows, greedy)
        self._opening[:, 0] = ~np.isin(np.arange(len(rows)), list(numbers.values()))
        return {name: self.env.in_its_space(number, actions[number]) for name, number in numbers.items()}

    def choose(self, rows: np.ndarray, greedy: bool) -> np.ndarray:
        """For rows [agent, size] of the batched environment, actions as that takes them."""
        if self._needs_latent and self.actors.latent_size:
            self._carried.latents[0], self._needs_latent = self.actors.latent(rows, self._rng), False
        uniforms = self.actors.uniforms(self._rng, 1, 1)[0]
        uniforms[:] = GREEDY if greedy else uniforms
        actions, _ = self.actors.act(rows[:, None], self._opening, self._carried, uniforms)
        self._opening[:] = False
        return actions[:, 0]


def load_policy(folder: str | Path, seed: int = 0, *, trust_code: bool = False) -> Policy:
    """Load the team's policies from a trial's newest checkpoint. `seed` is for sampling their actions.

    It runs no code from the folder, except a network or a learner of a user's own, and that only with `trust_code`.
    """
    run = read_run(Path(folder).expanduser())
    if (code := list(filter(is_reference, (run.config.model.network, run.config.learner)))) and not trust_code:
        raise InputError(
            f"loading {folder} runs the Python code of {code[0]}. To allow it, add --trust-code, or trust_code=True"
        )
    checkpoint, iteration, _ = newest(run.folder)
    if checkpoint is None:
        raise InputError(f"{folder} has no checkpoint")
    if (iteration - 1) * run.config.batch_steps >= run.config.steps:
        trained = f"{iteration * run.config.batch_steps:,}"
        log.warning(
            "This policy has had %s steps, though its study now asks for %s.", trained, f"{run.config.steps:,}"
        )
    return Policy(run.config, unpack(checkpoint)["weights"], seed)
