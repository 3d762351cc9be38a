"""Novelty estimators, schemes and sharing: arrays in, arrays out."""
