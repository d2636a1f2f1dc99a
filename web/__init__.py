"""The dashboard. Its pages are made from what the client says, and hold all their state in their address."""
