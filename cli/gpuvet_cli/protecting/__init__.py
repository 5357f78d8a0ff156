"""`gpuvet protect`: the same manifests, with a guard in each pod that serves a model."""
