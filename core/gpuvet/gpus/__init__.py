"""Hardware: what NVML found, what a node claims, and the catalog of products and instance types."""
