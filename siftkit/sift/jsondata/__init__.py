"""JSON as sift finds, holds, tabulates and thins it."""
