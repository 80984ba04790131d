"""From a session's text to its trace: usage, counts, sizes and uses."""
