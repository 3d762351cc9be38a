"""Overcooked with a sparse reward, on the overcooked-ai package."""
