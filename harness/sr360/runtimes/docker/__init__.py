"""Runs each method in a container made from an image of its own."""
