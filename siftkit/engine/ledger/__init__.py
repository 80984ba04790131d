"""Sizes, prices, the cache, and so the cost of any scenario."""
