"""Trains a network in the worker. Needs only torch, numpy, Pillow and safetensors."""
