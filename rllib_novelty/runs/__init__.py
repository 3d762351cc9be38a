"""Run folders: what a study leaves on disk. Imports no Ray."""
