"""Converts what earlier releases stored into today's formats, on opening. No other folder knows of them."""

# The one release whose tables' rows have no checksum.
UNSEALED_VERSION = "0.1.0"
