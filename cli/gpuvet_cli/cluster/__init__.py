"""What the commands read from a cluster and write to it."""
