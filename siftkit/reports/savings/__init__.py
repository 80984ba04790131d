"""The `savings` report says what a scenario would have saved."""
