"""An engine's command line: what its flags say, and which of them are secret."""
