"""Each coding agent is one folder here, behind the interface in `agent.py`."""
