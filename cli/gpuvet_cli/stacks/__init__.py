"""Each serving stack: its objects as Presets, where they describe pods, and how they place them."""
