"""RLlibCallbacks that measure the team."""
