"""The ledger knows sizes, prices and the cache, and so the cost of any scenario."""
