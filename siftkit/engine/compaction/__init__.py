"""This package replays a session under a compaction policy, where each decision shapes the next."""
