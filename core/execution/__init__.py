"""Runs calls on threads, processes or Dask, with one rule for crashes, cancelling and clean-up."""
