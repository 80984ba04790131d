"""Importing a stage's module registers it, for ours as for anyone's."""

from siftkit.stages import mask, sift, slim

__all__ = ["mask", "sift", "slim"]
