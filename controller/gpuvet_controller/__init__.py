"""Watches Presets, Nodes and inventories, runs canary Jobs, and writes the verdicts."""

import gpuvet  # noqa: F401 (keeps the paths of earlier releases importable)
