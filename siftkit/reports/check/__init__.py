"""`check`: budgets and baselines."""
