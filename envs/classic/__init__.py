"""Compiled models of the environments that the `gym` task runs without Gymnasium."""
