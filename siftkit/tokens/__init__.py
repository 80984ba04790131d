"""Token counts made without the provider: a local count, and the estimate that Pi uses."""
