"""The stored format of staged sessions: frozen records, apart from the live ones."""
