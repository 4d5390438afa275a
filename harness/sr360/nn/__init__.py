"""Layers that several methods share. Images are NCHW float tensors."""
