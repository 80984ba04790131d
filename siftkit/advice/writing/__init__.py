"""Making the advised change in an agent's settings, and taking it back."""
