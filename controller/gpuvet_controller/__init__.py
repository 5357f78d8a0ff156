"""Watches Presets, Nodes and inventories, runs canary Jobs, and writes the verdicts."""
