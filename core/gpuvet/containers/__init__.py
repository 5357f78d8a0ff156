"""Reading what a container serves, and comparing that with a Preset."""
