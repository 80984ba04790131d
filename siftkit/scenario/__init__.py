"""Stages, a policy and cache rules together: chosen, simulated or written out."""
