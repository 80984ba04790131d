"""Measurements of siftkit, and the made-up histories that they run on."""
