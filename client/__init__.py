"""The Python client, and the conversions to and from the wire."""
