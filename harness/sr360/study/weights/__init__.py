"""Finds a candidate's weights, and holds them to its network."""
