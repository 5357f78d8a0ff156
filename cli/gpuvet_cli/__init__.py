"""The `gpuvet` command. Each command imports its part when it is called, so that the others stay unloaded."""

import gpuvet  # noqa: F401 (keeps the paths of earlier releases importable)
