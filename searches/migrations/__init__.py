"""Converts what earlier releases stored into today's formats, on opening. No other folder knows of them."""
