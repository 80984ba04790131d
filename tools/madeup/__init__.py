"""Made-up Pi sessions, the same for the same seed.

Nothing here imports siftkit, so a mistake in its ledger cannot hide in the data that checks it.
"""
