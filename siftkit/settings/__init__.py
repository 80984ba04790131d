"""The settings: what they are, how they are written, and which source wins."""
