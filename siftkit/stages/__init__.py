"""What each extension changes in a session, and the staged sessions that carry it on."""
