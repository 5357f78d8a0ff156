"""Scripts that another Python runs by path, so they import nothing from gpuvet."""
