"""The intrinsic curiosity module (Pathak et al., 2017)."""

from functools import partial

import numpy as np
import torch

from rllib_novelty.bonuses.estimators.embedding import InverseModel
from rllib_novelty.bonuses.estimators.trained import EMBEDDING_SIZE, Trainer, minibatches
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.data.steps import Losses, State, Steps
from rllib_novelty.models.relu import ReluNetwork


class Icm:
    """Half the squared error of a forward model, which predicts the next embedding from this one and the action."""

    def __init__(self, setup: EstimatorSetup) -> None:
        rng, self._num_actions = setup.rng(), setup.num_actions
        self.inverse = InverseModel(setup.scale, setup.size, setup.num_actions, rng)
        self.forward = ReluNetwork(EMBEDDING_SIZE + setup.num_actions, 2, EMBEDDING_SIZE, rng, head_gain=0.1)
        self._trainer = Trainer(forward_model=self.forward)

    def _errors(self, embeddings: np.ndarray, steps: Steps, samples: np.ndarray) -> torch.Tensor:
        """For `samples`, which are flat indices into [time, env]."""
        actions = steps.actions.reshape(steps.valid.size, -1)[samples]
        if steps.actions.ndim == 2:
            actions = actions == np.arange(self._num_actions)
        inputs = np.hstack([embeddings[steps.before.take(samples)], actions], dtype=np.float32)
        reached = torch.from_numpy(embeddings[steps.after.take(samples)])
        return (self.forward(torch.from_numpy(inputs)) - reached).square().sum(dim=1) / 2

    @torch.no_grad()
    def score(self, steps: Steps) -> np.ndarray:
        errors = self._errors(self.inverse.embed(steps.observations), steps, np.arange(steps.valid.size))
        return errors.numpy().reshape(steps.valid.shape)

    def learn(self, steps: Steps) -> Losses:
        losses = {f"icm_{name}": value for name, value in self.inverse.learn(steps).items()}
        embeddings = self.inverse.embed(steps.observations)

        def loss(samples: np.ndarray) -> torch.Tensor:
            return self._errors(embeddings, steps, samples).mean()

        return losses | {
            "icm_forward_loss": self._trainer.fit([partial(loss, part) for part in minibatches(steps)])
        }

    def get_state(self) -> State:
        return {"inverse": self.inverse.get_state(), "forward": self._trainer.get_state()}

    def set_state(self, state: State) -> None:
        self.inverse.set_state(state["inverse"])
        self._trainer.set_state(state["forward"])
