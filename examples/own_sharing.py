"""Rules of your own for combining and for sharing novelty. own_sharing.yaml trains with both.

Every array here is [agent, time, env].
"""

import numpy as np


def softer_product(lifelong, episodic):
    """A revisit keeps a hundredth of its lifelong novelty."""
    return lifelong * np.maximum(episodic, 0.01)


def best_of_team(novelty):
    """Each agent is rewarded for whoever has found the most."""
    return np.broadcast_to(novelty.max(axis=0), novelty.shape)
