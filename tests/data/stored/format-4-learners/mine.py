from rllib_novelty import ReplayLearner
from torch import nn


class Belief(ReplayLearner):
    def build(self, setup):
        self.decoder = self.add_network("decoder", nn.Linear(setup.memory_size, setup.state_size))

    def extra_loss(self, minibatch):
        self.saved["calls"] = self.saved.get("calls", 0) + 1
        return minibatch.mean((self.decoder(minibatch.memory) - minibatch.state).square().mean(dim=-1))
