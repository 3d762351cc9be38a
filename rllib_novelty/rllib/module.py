"""A learner's networks behind RLlib's RLModule interface, for `get_module` and for RLlib's own runners."""

from typing import Any

import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule


class ActorCritic(TorchRLModule, ValueFunctionAPI):
    """Where weights are shared, a batch names its `agent`. A central critic takes `team_obs`, or the `state`.

    Networks that take a latent or a last action find those under `context`, as in a trial's batch.
    """

    def setup(self) -> None:
        self.networks = self.model_config["networks"]

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return self._policy(self.networks.actor(self._inputs("actor", batch)), batch)

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self._values(self.networks.critic(self._inputs("critic", batch)), batch)

    def _values(self, outputs: torch.Tensor, batch: dict[str, Any]) -> torch.Tensor:
        return self.networks.values_of("critic", outputs)[..., self.networks.head_of(batch.get("agent"))]

    def _policy(self, outputs: torch.Tensor, batch: dict[str, Any]) -> dict[str, Any]:
        policy = self.networks.policy
        masks = batch[Columns.OBS][..., policy.mask_columns]
        return {Columns.ACTION_DIST_INPUTS: policy.distribution.for_rllib(outputs, masks)}

    def _inputs(self, network: str, batch: dict[str, Any]) -> torch.Tensor:
        layout = self.networks.policy.layout if network == "actor" else self.networks.critic_layout
        seen = batch["team_obs"] if layout.sees_team else [batch["state" if layout.sees_state else Columns.OBS]]
        context = batch["context"].flatten(0, -2).cpu().numpy() if layout.context_size else 0
        agent = batch["agent"] if layout.indices else 0
        inputs = layout([rows.flatten(0, -2).cpu().numpy() for rows in seen], agent, context)
        return torch.from_numpy(inputs).to(seen[0].device)


class RecurrentActorCritic(ActorCritic):
    """For batches [sequence, time]."""

    def get_initial_state(self) -> dict[str, torch.Tensor]:
        names = [name for name in ("actor", "critic") if hasattr(self.networks, name)]
        return dict.fromkeys(names, torch.zeros(self.networks.policy.memory_size))

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        states = {name: self._states(name, batch) for name in self.get_initial_state()}
        last_states = {name: sequence[:, -1] for name, sequence in states.items()}
        return self._policy(self.networks.actor.read(states["actor"]), batch) | {Columns.STATE_OUT: last_states}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self._values(self.networks.critic.read(self._states("critic", batch)), batch)

    def _states(self, name: str, batch: dict[str, Any]) -> torch.Tensor:
        network = getattr(self.networks, name)
        projected = (
            network.body(self._inputs(name, batch)).unflatten(0, batch[Columns.OBS].shape[:2]).swapaxes(0, 1)
        )
        never = projected.new_zeros(projected.shape[:2], dtype=torch.bool)
        return network.unroll(projected, never, batch[Columns.STATE_IN][name]).swapaxes(0, 1)
