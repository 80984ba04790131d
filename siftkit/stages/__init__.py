"""Stages change a session before it is priced. Each has a module here, which registers it."""
