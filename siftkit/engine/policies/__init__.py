"""When to compact: one policy in each module."""
