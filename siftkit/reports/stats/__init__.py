"""`stats`: what was really spent, and on what."""
