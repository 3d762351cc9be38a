"""Prioritised replay (Schaul et al., 2016), over whole episodes: those with large TD errors are drawn more often.

    chance of episode i:  P(i) = priority(i) ** ALPHA / the sum of those
    its weight in the loss:  (N * P(i)) ** -BETA, over the largest weight in the minibatch

An episode's priority is its mean absolute TD error when it was last drawn. A new one gets the buffer's highest.
"""

from collections.abc import Sequence

import numpy as np

from rllib_novelty import Episode, ReplayBuffer

ALPHA, BETA, LEAST_PRIORITY = 0.6, 0.4, 1e-6


class PrioritisedBuffer(ReplayBuffer):
    def add(self, episode: Episode) -> None:
        episode.priority = max((other.priority for other in self.episodes), default=1.0)
        super().add(episode)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Sequence[Episode], np.ndarray]:
        chances = np.array([episode.priority for episode in self.episodes]) ** ALPHA
        chances /= chances.sum()
        drawn = rng.choice(len(chances), count, p=chances)
        weights = (len(chances) * chances[drawn]) ** -BETA
        return [self.episodes[index] for index in drawn], weights / weights.max()

    def update(self, episodes: Sequence[Episode], errors: np.ndarray) -> None:
        for episode, error in zip(episodes, errors.tolist(), strict=True):
            episode.priority = error + LEAST_PRIORITY
