"""The `rllib-novelty` command: thin wrappers over the Python API."""

from rllib_novelty.cli.commands import app

__all__ = ["app"]
