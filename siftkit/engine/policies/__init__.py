"""Policies decide when to compact. Each has a module here, which registers it."""
