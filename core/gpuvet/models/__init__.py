"""Checkpoints: where one comes from, its formats and its size."""
