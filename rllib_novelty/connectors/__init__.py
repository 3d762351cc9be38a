"""ConnectorV2 pieces that turn a batch of arrays into rewards and advantages."""
