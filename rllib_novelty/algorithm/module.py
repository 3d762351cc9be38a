"""One agent's actor and critic, as an RLModule."""

from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule

from novelty_envs.parallel import spaces_of
from rllib_novelty.bonuses.steps import Steps
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.networks.mlp import Encoding, Inputs, Mlp
from rllib_novelty.seeding import Stream, generator


class ActorCritic(TorchRLModule, ValueFunctionAPI):
    def setup(self) -> None:
        config: TrialConfig = self.model_config["trial"]
        env, model = config.task().describe(), config.model
        self.encoding = Encoding(env.scale, env.shift, np.array(env.positions if model.sines else (), np.int64))
        rng = generator(config.seed, Stream.POLICY, self.model_config["agent"])
        self.actor, self.critic = (
            Mlp(
                self.encoding.size,
                model.hidden,
                outputs,
                head_gain=gain,
                layer_norm=model.layer_norm,
                rng=rng,
            )
            for outputs, gain in ((env.num_actions, 0.01), (1, 1.0))
        )

    def inputs(self, observations: np.ndarray) -> Inputs:
        return Inputs(self.encoding(observations), self.actor.flat.device)

    @torch.no_grad()
    def values_of(self, steps: Steps) -> np.ndarray:
        return self.critic(self.inputs(steps.observations)).outputs.ravel()

    # RLlib's own interface, in plain torch: with it, stock runners and learners can use this module too.

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, torch.Tensor]:
        return {Columns.ACTION_DIST_INPUTS: self.actor.plain(self._encoded(batch))}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self.critic.plain(self._encoded(batch)).squeeze(-1)

    def _encoded(self, batch: dict[str, Any]) -> torch.Tensor:
        return torch.from_numpy(self.encoding(batch[Columns.OBS].cpu().numpy())).to(self.actor.flat.device)


def team_spec(config: TrialConfig) -> MultiRLModuleSpec:
    """A module for each agent, under the agent's name. They share nothing."""
    env = config.task().describe()
    observation_space, action_space = spaces_of(env)
    return MultiRLModuleSpec(
        rl_module_specs={
            name: RLModuleSpec(
                module_class=ActorCritic,
                observation_space=observation_space,
                action_space=action_space,
                model_config={"trial": config, "agent": agent},
            )
            for agent, name in enumerate(env.agents)
        }
    )
