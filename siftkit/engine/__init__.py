"""The engine replays a session. It has the ledger, the replay loop and the compaction policies."""
