"""What the state of a fleet means, and what to do about it. Nothing here reads or prints."""
