"""Replaying a session: the ledger that prices it, the replay loop, and the compaction policies."""
