"""`try` and `apply`: other people's tools, on the user's own bill."""
