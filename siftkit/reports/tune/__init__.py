"""`tune`: what to change."""
