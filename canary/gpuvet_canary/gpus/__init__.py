"""The GPUs that a canary holds: naming them, and running one engine on each group of them."""
