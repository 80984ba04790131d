"""`tune` puts the advice into rows and words."""
