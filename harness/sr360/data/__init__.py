"""Datasets: finding their images, splitting them, and making the low-resolution inputs."""
