"""The Preset, the labels, and the parts of Kubernetes objects that decisions read."""
