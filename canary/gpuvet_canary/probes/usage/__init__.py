"""Requests as users send them. None takes skill of the model, and what a server rejects is skipped."""
