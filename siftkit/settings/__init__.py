"""This package defines the settings, and how their values are written."""
