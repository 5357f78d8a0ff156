"""The rules of `gpuvet check`, over other systems' manifests."""
