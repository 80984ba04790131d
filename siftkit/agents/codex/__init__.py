"""This folder holds all that siftkit knows of Codex."""
