"""These modules hold what is particular to Pi, and to its relatives oh-my-pi and OpenClaw."""
