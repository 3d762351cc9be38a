"""The policy and value networks, and compiled twins of their passes. Imports no Ray."""
