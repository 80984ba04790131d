"""The man pages and the command reference, made from the click definitions."""
