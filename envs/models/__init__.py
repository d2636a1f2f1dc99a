"""Models: bodies that users declare once, in plain Python, and that run compiled."""
