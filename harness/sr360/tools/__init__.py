"""The commands that make no results: check, doctor, cache and upscale."""
