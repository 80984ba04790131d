"""`replay`: a policy's decisions, turn by turn."""
