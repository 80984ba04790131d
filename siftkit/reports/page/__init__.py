"""`report`: the other reports on one page."""
