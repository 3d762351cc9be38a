"""Reads run folders. Imports no Ray."""
