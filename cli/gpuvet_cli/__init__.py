"""The `gpuvet` command. Each command imports its part when it is called, so that the others stay unloaded."""
