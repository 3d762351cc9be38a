"""A trained team's policies, from its checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from novelty_envs.documents import InputError
from rllib_novelty.analysis.run import read_run
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.networks.mlp import Encoding, Mlp, log_softmax, masked
from rllib_novelty.networks.recurrent import Recurrent
from rllib_novelty.runs.checkpoint import newest, unpack


class Policy:
    """Every agent's actor. It plays one episode at a time: call `reset` between them."""

    def __init__(self, config: TrialConfig, weights: dict[str, Any], seed: int) -> None:
        self.config, self._env, self._rng = config, config.task().describe(), np.random.default_rng(seed)
        self._encoding, model = Encoding.of(self._env, config.model.sines), config.model
        self._actors: list[Mlp | Recurrent] = []
        for agent in self._env.agents:
            actor = (Recurrent if config.ppo.recurrent else Mlp)(
                self._encoding.size,
                model.hidden,
                self._env.num_actions,
                head_gain=0,
                layer_norm=model.layer_norm,
                rng=np.random.default_rng(0),
            )
            actor.load_state_dict(
                {name: torch.tensor(weights[agent][f"actor.{name}"]) for name in actor.state_dict()}
            )
            self._actors.append(actor)
        self._states = torch.zeros(len(self._actors), 1, model.hidden)

    def reset(self, agent: int | slice = slice(None)) -> None:
        """Clear a recurrent policy's memory."""
        self._states[agent] = 0

    def act(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any] | None = None, greedy: bool = False
    ) -> dict:
        """Actions for the agents in `observations`, both as the environment has them. Masks come from `infos`."""
        actions = {}
        for name, observation in observations.items():
            agent, row, first_action = self._env.seat(name, observation, (infos or {}).get(name, {}))
            actions[name] = first_action + self.choose(agent, row, greedy)
        return actions

    def choose(self, agent: int, row: np.ndarray, greedy: bool) -> int:
        """For a row of the batched environment."""
        chances = self.probabilities(agent, row)
        return int(chances.argmax() if greedy else self._rng.choice(len(chances), p=chances / chances.sum()))

    @torch.no_grad()
    def probabilities(self, agent: int, row: np.ndarray) -> np.ndarray:
        actor, inputs = self._actors[agent], torch.from_numpy(self._encoding(row[None]))
        if isinstance(actor, Recurrent):
            self._states[agent] = actor.step(actor.body.plain(inputs), self._states[agent])
            logits = actor.read(self._states[agent])
        else:
            logits = actor.plain(inputs)
        return np.exp(log_softmax(masked(logits.numpy(), row[None, self._env.mask_columns]))[:, 0], dtype=float)


def load_policy(folder: str | Path, seed: int = 0) -> Policy:
    """From a trial's newest checkpoint. `seed` is for sampling actions. Runs no code from the folder."""
    run = read_run(Path(folder).expanduser())
    checkpoint, _, _ = newest(run.folder)
    if checkpoint is None:
        raise InputError(f"{folder} has no checkpoint")
    return Policy(run.config, unpack(checkpoint)["weights"], seed)
