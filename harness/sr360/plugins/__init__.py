"""Finds and validates method and dataset folders, without importing torch."""
