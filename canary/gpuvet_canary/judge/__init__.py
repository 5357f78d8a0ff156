"""Deciding what an engine's answers mean. The probes ask; nothing here does."""
