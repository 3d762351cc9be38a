"""The forms that experience takes: a batch, a minibatch, and the episodes of a replay buffer."""
