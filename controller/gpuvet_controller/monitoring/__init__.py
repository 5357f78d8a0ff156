"""The controller's HTTP routes and metrics."""
