"""`savings`: what a scenario would have saved."""
