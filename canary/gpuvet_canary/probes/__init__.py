"""The layers of probes. Each module asks, and leaves every decision to `gpuvet_canary.judge`."""
