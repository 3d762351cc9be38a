"""A trained team's policies, from its checkpoint."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from novelty_envs.documents import InputError
from novelty_envs.user_code import is_reference
from rllib_novelty.analysis.reading.run import read_run
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.policies.actors import Actors, Carried
from rllib_novelty.policies.distributions import GREEDY
from rllib_novelty.runs.checkpoint import newest, unpack

log = logging.getLogger(__name__)


class Policy:
    """Every agent's actor. It plays one episode at a time: call `reset` between them."""

    def __init__(self, config: TrialConfig, weights: dict[str, Any], seed: int) -> None:
        self.config, self.env, self._rng = config, config.task().describe(), np.random.default_rng(seed)
        self._actors = Actors(config, self.env)
        self._actors.load(weights)
        self._carried, self._opening = self._actors.carried(1), np.ones((self.env.num_agents, 1), bool)
        self._needs_latent = True

    def reset(self, agent: int | slice = slice(None)) -> None:
        """Clear the agents' memories, or one agent's. The whole team's also begins a new episode's latent."""
        self._opening[agent] = True
        self._needs_latent |= agent == slice(None)

    def act(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any] | None = None, greedy: bool = False
    ) -> dict:
        """Actions for the agents in `observations`, both as the environment has them. Masks come from `infos`."""
        rows, agents = np.zeros((self.env.num_agents, self.env.row_size), np.float32), {}
        for name, observation in observations.items():
            agents[name], row = self.env.row_of(name, observation, (infos or {}).get(name, {}))
            rows[agents[name]] = row
        actions = self.choose(rows, greedy, list(agents.values()))
        return {name: self.env.in_its_space(agent, actions[agent]) for name, agent in agents.items()}

    def choose(self, rows: np.ndarray, greedy: bool, agents: Any = slice(None)) -> np.ndarray:
        """For rows [agent, size] of the batched environment, actions as that takes them. Only `agents` move on."""
        uniforms = self._actors.uniforms(self._rng, 1, 1)[0]
        uniforms[:] = GREEDY if greedy else uniforms
        with self._moving_on(rows, agents) as carried:
            return self._actors.act(rows[:, None], self._opening, carried, uniforms)[0][:, 0]

    def probabilities(self, agent: int, row: np.ndarray) -> np.ndarray:
        """Of each action, or for a real number its mean. A memory moves on."""
        policy, rows = self._actors.policies[agent], np.tile(row, (self.env.num_agents, 1))
        with self._moving_on(rows, agent) as carried:
            outputs = self._actors.outputs(rows[:, None], self._opening, carried)[agent]
        masks = torch.tensor(row[None, policy.mask_columns])
        return policy.distribution.expected(torch.from_numpy(outputs), masks)[0].double().numpy()

    @contextmanager
    def _moving_on(self, rows: np.ndarray, agents: Any) -> Iterator[Carried]:
        """The whole team takes a step on a copy of what it carries, and only these agents keep the result."""
        if self._needs_latent and self._actors.latent_size:
            self._carried.latents[0], self._needs_latent = self._actors.latent(rows, self._rng), False
        yield (moved := Carried(*map(np.copy, self._carried)))
        self._carried.memory[agents], self._opening[agents] = moved.memory[agents], False
        self._carried.last_actions[agents] = moved.last_actions[agents]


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
