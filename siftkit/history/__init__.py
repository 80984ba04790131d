"""Running one job over many sessions: in parallel, cached, with each copied entry billed once."""
