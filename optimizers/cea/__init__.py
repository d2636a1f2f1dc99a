"""The Continual Evolution Algorithm."""
