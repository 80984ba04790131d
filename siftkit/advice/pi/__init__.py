"""These modules hold all that the advice knows of Pi and its settings."""
