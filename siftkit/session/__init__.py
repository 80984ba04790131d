"""Finding, reading and writing Pi session files."""
