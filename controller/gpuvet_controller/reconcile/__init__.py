"""Carrying out the planner's decisions: all that the controller writes about a node or a Preset."""
