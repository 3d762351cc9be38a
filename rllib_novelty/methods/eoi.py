"""EOI (Jiang & Lu, 2021): reward each agent for observations that show who it is.

    bonus of agent i = p(i | its observation)
    classifier's loss = cross-entropy of the true agent + sharpness * entropy of p

Agents who are told apart by what they see come to visit different places, and so to divide the work.
"""

from typing import Any

import numpy as np
import torch
from torch import nn

from rllib_novelty import EstimatorSetup, TeamSteps

HIDDEN, LEARNING_RATE = 64, 1e-3
STEPS_PER_BATCH, SAMPLES = 25, 256


class Eoi:
    def __init__(self, setup: EstimatorSetup) -> None:
        self.setup, self.batches = setup, 0
        self.classifier = nn.Sequential(
            nn.Linear(setup.size, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, setup.num_agents),
        )
        self.optimizer = torch.optim.Adam(self.classifier.parameters(), LEARNING_RATE, fused=True)

    @torch.no_grad()
    def score(self, team: TeamSteps) -> np.ndarray:
        bonuses = []
        for agent, steps in enumerate(team.steps):
            chances = self.classifier(torch.from_numpy(self.setup.scale(steps.observations))).softmax(dim=1)
            bonuses.append(chances[:, agent].numpy()[steps.after] * steps.valid)
        return np.stack(bonuses)

    def loss(self, observations: torch.Tensor, agents: torch.Tensor) -> torch.Tensor:
        log_chances = self.classifier(observations).log_softmax(dim=1)
        entropy = -(log_chances.exp() * log_chances).sum(dim=1).mean()
        return nn.functional.nll_loss(log_chances, agents) + self.setup.config["sharpness"] * entropy

    def learn(self, team: TeamSteps) -> dict[str, float | None]:
        seen = [self.setup.scale(steps.observations)[steps.after[steps.valid]] for steps in team.steps]
        observations = torch.from_numpy(np.concatenate(seen))
        agents = torch.from_numpy(np.repeat(np.arange(len(seen)), [len(own) for own in seen]))
        self.batches += 1
        rng, losses = self.setup.rng(self.batches), []
        for _ in range(STEPS_PER_BATCH if len(agents) else 0):
            drawn = rng.integers(len(agents), size=SAMPLES)
            loss = self.loss(observations[drawn], agents[drawn])
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            losses.append(loss.item())
        return {"classifier_loss": float(np.mean(losses)) if losses else None}

    def get_state(self) -> dict[str, Any]:
        return {
            "weights": self.classifier.state_dict(),
            "adam": self.optimizer.state_dict(),
            "batches": self.batches,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.classifier.load_state_dict(state["weights"])
        self.optimizer.load_state_dict(state["adam"])
        self.batches = state["batches"]
