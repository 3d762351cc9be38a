"""One agent's actor and critic, as an RLModule."""

from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule

from novelty_envs.batched import RUNNING
from novelty_envs.parallel import spaces_of
from rllib_novelty.bonuses.steps import Steps
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch, Values
from rllib_novelty.networks.mlp import MASKED, Encoding, Inputs, Mlp, log_softmax, masked
from rllib_novelty.networks.recurrent import Recurrent, Sequences
from rllib_novelty.seeding import Stream, generator


class ActorCritic(TorchRLModule, ValueFunctionAPI):
    NETWORK: Any = Mlp

    def setup(self) -> None:
        config: TrialConfig = self.model_config["trial"]
        env, model = config.task().describe(), config.model
        self.encoding = Encoding.of(env, model.sines)
        self.mask_columns = env.mask_columns
        rng = generator(config.seed, Stream.POLICY, self.model_config["agent"])
        self.actor, self.critic = (
            self.NETWORK(
                self.encoding.size, model.hidden, size, head_gain=gain, layer_norm=model.layer_norm, rng=rng
            )
            for size, gain in ((env.num_actions, 0.01), (1, 1.0))
        )

    @property
    def _device(self) -> torch.device:
        return next(self.parameters()).device

    def inputs(self, batch: Batch, agent: int, network: str) -> tuple[Any, np.ndarray]:
        """What the `actor` or the `critic` takes for this batch, and the row of its output for each sample."""
        steps = batch[columns.STEPS][agent]
        return Inputs(self.encoding(steps.observations), self._device), steps.before.ravel()

    def masks(self, steps: Steps) -> np.ndarray:
        """For each row of the actor's output."""
        return steps.observations[:, self.mask_columns] != 0

    @torch.no_grad()
    def values(self, batch: Batch, agent: int) -> Values:
        steps = batch[columns.STEPS][agent]
        by_row = self.critic(self.inputs(batch, agent, "critic")[0]).outputs.ravel()
        return Values(by_row, by_row.take(steps.before), by_row.take(steps.after))

    @torch.no_grad()
    def log_probabilities(self, batch: Batch, agent: int) -> np.ndarray:
        """Of the actions taken, [time, env]."""
        (inputs, rows), steps = self.inputs(batch, agent, "actor"), batch[columns.STEPS][agent]
        log_p = log_softmax(masked(self.actor(inputs).outputs, self.masks(steps)))
        return log_p[steps.actions, rows.reshape(steps.actions.shape)]

    # RLlib's own interface, in plain torch: with it, stock runners and learners can use this module too.

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return {Columns.ACTION_DIST_INPUTS: self._masked(self.actor.plain(self._encoded(batch)), batch)}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self.critic.plain(self._encoded(batch)).squeeze(-1)

    def _masked(self, logits: torch.Tensor, batch: dict[str, Any]) -> torch.Tensor:
        masks = batch[Columns.OBS][..., self.mask_columns]
        return logits.masked_fill(masks == 0, float(MASKED)) if masks.numel() else logits

    def _encoded(self, batch: dict[str, Any]) -> torch.Tensor:
        observations = batch[Columns.OBS]
        encoded = torch.from_numpy(self.encoding(observations.flatten(0, -2).cpu().numpy()))
        return encoded.view(*observations.shape[:-1], -1).to(self._device)


class RecurrentActorCritic(ActorCritic):
    """Every sample is its own row here, since what a network gives depends on what came before."""

    NETWORK = Recurrent

    def inputs(self, batch: Batch, agent: int, network: str) -> tuple[Any, np.ndarray]:
        steps, rows = batch[columns.STEPS][agent], super().inputs(batch, agent, network)[0]
        start = batch[columns.ACTOR_STATE if network == "actor" else columns.CRITIC_STATE][agent]
        sequences = Sequences(rows, steps.before, steps.first, np.ascontiguousarray(start.T))
        return sequences, np.arange(steps.before.size, dtype=np.int32)

    def masks(self, steps: Steps) -> np.ndarray:
        return super().masks(steps)[steps.before.ravel()]

    @torch.no_grad()
    def values(self, batch: Batch, agent: int) -> Values:
        """Where the next sample is not what a step led to, the critic takes one more step to bootstrap from."""
        sequences, after = self.inputs(batch, agent, "critic")[0], batch[columns.STEPS][agent].after
        projected, _ = self.critic.project(sequences.inputs)
        states = self.critic.states(projected, sequences)
        values = self.critic.read(states).squeeze(-1).cpu().numpy()
        next_values, cut = np.roll(values, -1, axis=0), batch[columns.ENDINGS][agent] != RUNNING
        cut[-1] = True
        next_values[cut] = (
            self.critic.read(self.critic.step(projected[after[cut]], states[cut])).cpu().numpy().ravel()
        )
        return Values(values.ravel(), values, next_values, states[-1].T.cpu().numpy().copy())

    # RLlib's own interface, for batches [sequence, time].

    def get_initial_state(self) -> dict[str, torch.Tensor]:
        return dict.fromkeys(("actor", "critic"), torch.zeros(self.actor.loop.in_features))

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        states = {name: self._unroll(name, batch) for name in ("actor", "critic")}
        return {
            Columns.ACTION_DIST_INPUTS: self._masked(self.actor.read(states["actor"]), batch),
            Columns.EMBEDDINGS: states["critic"],
            Columns.STATE_OUT: {name: sequence[:, -1] for name, sequence in states.items()},
        }

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self.critic.read(self._unroll("critic", batch) if embeddings is None else embeddings).squeeze(-1)

    def _unroll(self, name: str, batch: dict[str, Any]) -> torch.Tensor:
        network: Recurrent = getattr(self, name)
        projected = network.body.plain(self._encoded(batch)).transpose(0, 1)
        never = projected.new_zeros(projected.shape[:2], dtype=torch.bool)
        return network.unroll(projected, never, batch[Columns.STATE_IN][name]).transpose(0, 1)


def team_spec(config: TrialConfig) -> MultiRLModuleSpec:
    """A module for each agent, under the agent's name. They share nothing."""
    env = config.task().describe()
    observation_space, action_space = spaces_of(env)
    return MultiRLModuleSpec(
        rl_module_specs={
            name: RLModuleSpec(
                module_class=RecurrentActorCritic if config.ppo.recurrent else ActorCritic,
                observation_space=observation_space,
                action_space=action_space,
                model_config={"trial": config, "agent": agent, "max_seq_len": config.ppo.rollout_length},
            )
            for agent, name in enumerate(env.agents)
        }
    )
