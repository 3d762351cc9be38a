"""LAIES (Liu et al., 2023): reward the team for each agent's effect on the part of the state that is not its own.

A model f(state, joint action) learns the next external state, such as the enemies' health and places. Then

    effect of agent i = | f(state, actions) - mean over i's allowed actions a of f(state, actions with a for i) |^2
    joint effect = | f(state, actions) - mean over random joint actions a of f(state, a) |^2
    team's term = team_weight * min(joint effect, 0.1) / 100
    bonus of every agent = sum over i of min(effect of i, largest_effect) + team's term

An agent whose choice changes nothing outside the team is lazy, and earns the team nothing.
"""

from typing import Any, cast

import numpy as np
import torch
from torch import nn

from rllib_novelty import EstimatorSetup, TeamSteps

HIDDEN, LEARNING_RATE = 128, 3e-4
STEPS_PER_BATCH, SAMPLES = 25, 512
OTHER_VECTORS = 4  # that stand for the team's alternatives, and for an agent's where an action is not one choice
LARGEST_JOINT_EFFECT = 0.1


class Laies:
    def __init__(self, setup: EstimatorSetup) -> None:
        self.setup, self.external, self.batches = setup, list(setup.external_state), 0
        self.model = nn.Sequential(  # it predicts the change of the external state
            nn.Linear(setup.state_size + setup.num_agents * setup.num_actions, HIDDEN),
            nn.ReLU(inplace=True),
            nn.Linear(HIDDEN, HIDDEN),
            nn.ReLU(inplace=True),
            nn.Linear(HIDDEN, len(self.external)),
        )
        self.optimizer = torch.optim.Adam(self.model.parameters(), LEARNING_RATE, fused=True)

    def scaled(self, states: Any) -> torch.Tensor:
        """[n, size], for the batch's n steps."""
        return torch.tensor(states * self.setup.state_scale, dtype=torch.float32).flatten(0, 1)

    def actions(self, team: TeamSteps) -> torch.Tensor:
        """[n, agent, action], as one-hots or as vectors. A dead agent has zeros."""
        taken = np.stack([steps.actions for steps in team.steps])
        vectors = taken.clip(-1, 1) if self.setup.continuous else np.eye(self.setup.num_actions)[taken]
        return torch.tensor(vectors * team.acted[..., None], dtype=torch.float32).flatten(1, 2).transpose(0, 1)

    def predict(self, states: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        return self.model(torch.cat([states, actions.flatten(1)], dim=1))

    def alternatives(self, own: torch.Tensor, masks: np.ndarray) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """What an agent could have done: each action [n, action], with the steps [n] at which it was allowed."""
        if self.setup.continuous:  # its own actions at other steps of the batch
            shifts = np.arange(1, OTHER_VECTORS + 1) * len(own) // (OTHER_VECTORS + 1)
            return [(own.roll(shift, 0), torch.arange(len(own))) for shift in shifts.tolist()]
        allowed = torch.tensor(masks).flatten(0, 1).T
        return [
            (one.expand_as(own), steps.nonzero()[:, 0])
            for one, steps in zip(torch.eye(len(allowed)), allowed, strict=True)
        ]

    def joint_alternatives(self, team: TeamSteps, actions: torch.Tensor) -> list[torch.Tensor]:
        """Each is like `actions`. In it, every living agent takes an allowed action at random."""
        if self.setup.continuous:
            return [other for other, _ in self.alternatives(actions, team.masks)]
        draws = self.setup.rng(self.batches, 0).random((OTHER_VECTORS, *team.masks.shape), np.float32) * team.masks
        vectors = np.eye(self.setup.num_actions, dtype=np.float32)[draws.argmax(axis=-1)] * team.acted[..., None]
        return list(torch.from_numpy(vectors).flatten(2, 3).transpose(1, 2))

    @torch.no_grad()
    def score(self, team: TeamSteps) -> np.ndarray:
        """A state's part in the first layer is worked out once.

        The last layer is linear, and so follows the mean.
        """
        first, *middle, last = cast(Any, self.model)
        actions = self.actions(team)
        of_state, of_actions = first.weight.tensor_split([self.setup.state_size], dim=1)
        from_states, body = torch.addmm(first.bias, self.scaled(team.state), of_state.T), nn.Sequential(*middle)

        def hidden(joint: torch.Tensor, steps: Any = slice(None)) -> torch.Tensor:
            return body(torch.addmm(from_states[steps], joint.flatten(1), of_actions.T))

        def effect(otherwise: torch.Tensor, largest: float) -> np.ndarray:
            squares = ((taken - otherwise) @ last.weight.T).square().sum(dim=1)
            return squares.clamp(max=largest).view(team.ended.shape).numpy()

        taken, bonus = hidden(actions), np.zeros(team.ended.shape, np.float32)
        for agent, acted in enumerate(team.acted):
            total, count = torch.zeros_like(taken), torch.zeros(len(taken), 1)
            for other, steps in self.alternatives(actions[:, agent], team.masks[agent]):
                changed = actions[steps]
                changed[:, agent] = other[steps]
                total.index_add_(0, steps, hidden(changed, steps))
                count[steps] += 1
            bonus += effect(total / count.clamp(min=1), self.setup.config["largest_effect"]) * acted
        if weight := self.setup.config["team_weight"]:
            others = torch.stack([hidden(other) for other in self.joint_alternatives(team, actions)])
            bonus += weight * effect(others.mean(dim=0), LARGEST_JOINT_EFFECT) / 100
        return np.broadcast_to(bonus, team.acted.shape)

    def learn(self, team: TeamSteps) -> dict[str, float]:
        states, actions = self.scaled(team.state), self.actions(team)
        changes = (self.scaled(team.next_state) - states)[:, self.external]
        self.batches += 1
        rng, losses = self.setup.rng(self.batches), []
        for _ in range(STEPS_PER_BATCH):
            drawn = rng.integers(len(states), size=SAMPLES)
            loss = (self.predict(states[drawn], actions[drawn]) - changes[drawn]).square().sum(dim=1).mean()
            self.optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            self.optimizer.step()
            losses.append(loss.item())
        return {"model_loss": float(np.mean(losses))}

    def get_state(self) -> dict[str, Any]:
        return {"weights": self.model.state_dict(), "adam": self.optimizer.state_dict(), "batches": self.batches}

    def set_state(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["weights"])
        self.optimizer.load_state_dict(state["adam"])
        self.batches = state["batches"]
