"""Episodic novelty in an embedding that is trained to predict the agent's own actions."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import nn

from novelty_envs.compiling import compiled
from rllib_novelty.bonuses.estimators.memory import EpisodeMemory, Recall
from rllib_novelty.bonuses.estimators.trained import EMBEDDING_SIZE, Scale, Trainer, minibatches
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.data.numbering import drop_unused
from rllib_novelty.data.steps import Losses, State, Steps
from rllib_novelty.models.pairs import PairNetwork
from rllib_novelty.models.relu import ReluNetwork

RIDGE = 0.1


def build_encoder(size: int, rng: np.random.Generator) -> nn.Module:
    """LayerNorm has no weights here, so an embedding keeps the length sqrt(32) and the bonus its scale."""
    return nn.Sequential(
        ReluNetwork(size, 2, EMBEDDING_SIZE, rng), nn.LayerNorm(EMBEDDING_SIZE, elementwise_affine=False)
    )


class InverseModel:
    """An embedding of length 1, trained to predict the action that led from one observation to the next."""

    def __init__(self, scale: Scale, size: int, num_actions: int, rng: np.random.Generator) -> None:
        self._scale = scale
        self._encoder, self._head = build_encoder(size, rng), PairNetwork(EMBEDDING_SIZE, num_actions, rng)
        self._trainer = Trainer(encoder=self._encoder, head=self._head)

    @torch.no_grad()
    def embed(self, observations: np.ndarray) -> np.ndarray:
        return self._encoder(torch.from_numpy(self._scale(observations))).numpy() / EMBEDDING_SIZE**0.5

    def _logits(self, inputs: np.ndarray, steps: Steps, samples: np.ndarray) -> torch.Tensor:
        """[action, sample]. The encoder runs once for each of the rows of `inputs` that the samples name."""
        used, rows = drop_unused(inputs, np.stack([steps.before.take(samples), steps.after.take(samples)]))
        return self._head(self._encoder(torch.from_numpy(used)), *rows)

    def learn(self, steps: Steps) -> Losses:
        """The accuracy is that on the first minibatch, before any training on this batch.

        Continuous actions are fitted by their squared error, and have no accuracy.
        """
        parts, is_discrete, accuracy = minibatches(steps), steps.actions.ndim == 2, None
        inputs = self._scale(steps.observations)
        actions = torch.tensor(steps.actions.reshape(steps.valid.size, -1).T)

        def loss(samples: np.ndarray) -> torch.Tensor:
            outputs, taken = self._logits(inputs, steps, samples), actions[:, samples]
            return (
                -outputs.log_softmax(dim=0).gather(0, taken.long()).mean()
                if is_discrete
                else (outputs - taken).square().mean()
            )

        if parts and is_discrete:
            with torch.no_grad():
                guesses = self._logits(inputs, steps, parts[0]).max(dim=0).indices
            accuracy = (guesses == actions[0, parts[0]]).float().mean().item()
        mean_loss = self._trainer.fit([partial(loss, samples) for samples in parts])
        return {"encoder_loss": mean_loss, "encoder_accuracy": accuracy}

    def get_state(self) -> State:
        return self._trainer.get_state()

    def set_state(self, state: State) -> None:
        self._trainer.set_state(state)


class EmbeddingNovelty(InverseModel):
    """`formula` of each step's embedding and those of its episode's memory.

    The memory holds observations, which are embedded anew for every batch, since the encoder has moved on.
    """

    def __init__(
        self,
        scale: Scale,
        size: int,
        num_actions: int,
        window: int | None,
        formula: Callable[[np.ndarray, Recall], np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        super().__init__(scale, size, num_actions, rng)
        self._formula, self._memory = formula, EpisodeMemory(window)

    def score(self, steps: Steps) -> np.ndarray:
        observations, recall = self._memory.recall(steps, steps.observations)
        return self._formula(self.embed(observations), recall)

    def get_state(self) -> State:
        return super().get_state() | {"memory": self._memory.get_state()}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._memory.set_state(state["memory"])


def distance(setup: EstimatorSetup) -> EmbeddingNovelty:
    return EmbeddingNovelty(setup.scale, setup.size, setup.num_actions, setup.window, least_distance, setup.rng())


def e3b(setup: EstimatorSetup) -> EmbeddingNovelty:
    return EmbeddingNovelty(setup.scale, setup.size, setup.num_actions, setup.window, elliptical, setup.rng())


@compiled(fastmath={"contract", "reassoc"})
def least_distance(embeddings: np.ndarray, recall: Recall) -> np.ndarray:
    """To the embeddings in memory, exactly 0 on a repeat. Compiled: a step meets up to a whole episode."""
    sequence, oldest, position = recall
    distances = np.zeros(position.shape, np.float32)
    latest, end = np.full(len(embeddings), -1), 0  # where each item last stood in the sequence
    for env in range(position.shape[1]):
        for time in range(position.shape[0]):
            while end < position[time, env]:
                latest[sequence[end]] = end
                end += 1
            item, least = sequence[end], np.float32(np.inf)
            if latest[item] >= oldest[time, env]:
                continue
            for index in range(oldest[time, env], end):
                other, square = sequence[index], np.float32(0)
                if latest[other] == index:
                    for axis in range(embeddings.shape[1]):
                        square += (embeddings[item, axis] - embeddings[other, axis]) ** 2
                    least = min(least, square)
            distances[time, env] = np.sqrt(least)
    return distances


@compiled(fastmath={"contract"})
def _form(inverse: np.ndarray, vector: np.ndarray, product: np.ndarray) -> float:
    """`vector' inverse vector`, leaving `inverse vector` in `product`.

    It adds up rows, as `inverse` is symmetric.
    """
    product[:] = 0
    for row in range(len(vector)):
        weight = vector[row]
        for column in range(len(vector)):
            product[column] += weight * inverse[row, column]
    form = 0.0
    for row in range(len(vector)):
        form += product[row] * vector[row]
    return form


@compiled(fastmath={"contract"}, error_model="numpy")
def _sherman_morrison(inverse: np.ndarray, vector: np.ndarray, sign: float, product: np.ndarray) -> None:
    """From the inverse of C to that of `C + sign * vector vector'`."""
    factor = sign / (1 + sign * _form(inverse, vector, product))
    for row in range(len(vector)):
        for column in range(len(vector)):
            inverse[row, column] -= factor * (product[row] * product[column])


@compiled
def elliptical(embeddings: np.ndarray, recall: Recall) -> np.ndarray:
    """E3B's `phi' C^-1 phi`, with C = 0.1 I + the memory's outer products. Compiled: C changes at every step."""
    sequence, oldest, position = recall
    vectors, bonuses = embeddings.astype(np.float64), np.empty(position.shape, np.float32)
    inverse, product = np.eye(vectors.shape[1]), np.empty(vectors.shape[1])
    start = end = -1  # `inverse` is that of `sequence[start:end]`
    for env in range(position.shape[1]):
        for time in range(position.shape[0]):
            if oldest[time, env] >= end:
                inverse, start, end = np.eye(len(product)) / RIDGE, oldest[time, env], oldest[time, env]
            while end < position[time, env]:
                _sherman_morrison(inverse, vectors[sequence[end]], 1.0, product)
                end += 1
            while start < oldest[time, env]:
                _sherman_morrison(inverse, vectors[sequence[start]], -1.0, product)
                start += 1
            bonuses[time, env] = _form(inverse, vectors[sequence[end]], product)
    return bonuses
