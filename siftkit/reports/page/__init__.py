"""`report`: the advice and the reports behind it, on one page."""
