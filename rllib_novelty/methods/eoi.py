"""EOI (Jiang & Lu, 2021): reward each agent for observations that show who it is.

    bonus of agent i = p(i | its observation)
    classifier's loss = cross-entropy of the true agent + sharpness * entropy of p

Agents who are told apart by what they see come to visit different places, and so to divide the work.

`Eoi` is the paper's bonus. It can outweigh a sparse task, so its authors' later code, `ImprovedEoi`, keeps it
out of the policy's loss. An intrinsic value function Q learns the bonus's return, and now and then one agent takes
the action for which Q is highest:

    Q(i, observation, action) -> bonus of agent i + discount * max over a of Q(i, next observation, a)
"""

from typing import Any

import numpy as np
import torch
from torch import nn

from rllib_novelty import Behaviour, EstimatorSetup, LearnerSetup, Minibatch, Moment, PpoLearner, TeamSteps

HIDDEN, LEARNING_RATE = 64, 1e-3
STEPS_PER_BATCH, SAMPLES = 25, 256
DISCOUNT = 0.92  # of the intrinsic value function


def network(inputs: int, outputs: int) -> nn.Module:
    layers = nn.Linear(inputs, HIDDEN), nn.Linear(HIDDEN, HIDDEN), nn.Linear(HIDDEN, outputs)
    return nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])


def classifier_loss(logits: torch.Tensor, agents: torch.Tensor, sharpness: float) -> torch.Tensor:
    log_chances = logits.log_softmax(dim=1)
    entropy = -(log_chances.exp() * log_chances).sum(dim=1).mean()
    return nn.functional.nll_loss(log_chances, agents) + sharpness * entropy


class Eoi:
    def __init__(self, setup: EstimatorSetup) -> None:
        self.setup, self.batches = setup, 0
        self.classifier = network(setup.size, setup.num_agents)
        self.optimizer = torch.optim.Adam(self.classifier.parameters(), LEARNING_RATE, fused=True)

    @torch.no_grad()
    def score(self, team: TeamSteps) -> np.ndarray:
        bonuses = []
        for agent, steps in enumerate(team.steps):
            chances = self.classifier(torch.from_numpy(self.setup.scale(steps.observations))).softmax(dim=1)
            bonuses.append(chances[:, agent].numpy()[steps.after] * steps.valid)
        return np.stack(bonuses)

    def loss(self, observations: torch.Tensor, agents: torch.Tensor) -> torch.Tensor:
        return classifier_loss(self.classifier(observations), agents, self.setup.config["sharpness"])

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


class Explorer(Behaviour):
    is_deterministic = True

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self.network = network(setup.observation_size + setup.num_agents, setup.num_actions)

    def intrinsic_values(self, agents: torch.Tensor, observations: torch.Tensor) -> torch.Tensor:
        """[n, action], for `agents` [n] who have those `observations` [n, size]."""
        return self.network(torch.cat([observations, nn.functional.one_hot(agents, self.setup.num_agents)], dim=1))

    def choose(self, moment: Moment) -> torch.Tensor:
        """In some episodes, at some of their steps, one agent takes the action of the highest intrinsic value."""
        of_episode, of_step = torch.rand(2, len(moment.time))
        explores = of_episode < self.setup.config["episode_ratio"]
        moment.saved["explores"] = torch.where(moment.time == 0, explores, moment.saved.get("explores", explores))
        (envs,) = torch.where(moment.saved["explores"] & (of_step < self.setup.config["explore_ratio"]))
        agents = torch.randint(self.setup.num_agents, envs.shape)
        values = self.intrinsic_values(agents, moment.observations[agents, envs])
        best = values.masked_fill(~moment.masks[agents, envs], -torch.inf).argmax(dim=1)
        return moment.actions.index_put((agents, envs), best.to(moment.actions.dtype))


class ImprovedEoi(PpoLearner):
    behaviour_class = Explorer

    def build(self, setup: LearnerSetup) -> None:
        classifier = network(setup.observation_size, setup.num_agents)
        self.classifier = self.add_network("classifier", classifier, LEARNING_RATE)

    def extra_loss(self, minibatch: Minibatch) -> torch.Tensor:
        """It trains the classifier and the intrinsic value function, and gives the policy no gradient."""
        steps = minibatch.acted.nonzero()
        if not len(steps):
            return torch.zeros(())
        at = steps[torch.randperm(len(steps))[:SAMPLES]].unbind(dim=1)
        agents, reached = at[0], minibatch.next_observations[at]
        logits = self.classifier(reached)
        with torch.no_grad():
            bonus = logits.softmax(dim=1).gather(1, agents[:, None])[:, 0]
            targets = bonus + DISCOUNT * self.behaviour.intrinsic_values(agents, reached).amax(dim=1)
        values = self.behaviour.intrinsic_values(agents, minibatch.observations[at])
        error = (values.gather(1, minibatch.actions[at][:, None])[:, 0] - targets).square().mean()
        self.log("bonus", bonus.mean())
        return classifier_loss(logits, agents, self.setup.config["sharpness"]) + error
