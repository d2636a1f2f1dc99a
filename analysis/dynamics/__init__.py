"""Explains a circuit: its dynamics, what matters to its gait, and the page that shows both."""
