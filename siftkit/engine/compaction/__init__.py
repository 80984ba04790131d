"""Replaying a session under a compaction policy, each decision shaping the next."""
