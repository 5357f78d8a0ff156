"""vLLM's command line, API and log."""
