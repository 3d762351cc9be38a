"""Runs an experiment on Ray Tune."""
