"""What can be done to a session before it is priced: one stage in each module."""
