"""Runs a job over many sessions. Start with `history.py`, which has the steps in order."""
