"""What two or more parts of gpuvet share. `gpuvet.api` is for other programs, and the rest is internal.

Modules here take facts and return decisions. Only `gpuvet.kube` and `gpuvet.hub` reach the network.
This file imports none of them, so that each part loads only what it uses.
"""

__version__ = "0.2.0"
