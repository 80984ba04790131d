"""Rows in, text or HTML out. Whatever came from a transcript stays text in every format."""
