"""This package finds the changes of settings that are safe and worth making."""
