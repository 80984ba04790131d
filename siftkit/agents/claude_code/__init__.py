"""This folder holds all that siftkit knows of Claude Code."""
