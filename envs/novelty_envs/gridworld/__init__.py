"""Rooms, switches and doors, drawn in map files."""
