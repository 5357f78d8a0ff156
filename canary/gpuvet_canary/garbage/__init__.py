"""Recognising text that no working model writes."""
