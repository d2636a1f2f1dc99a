"""A six-legged walker, as a task for evowalk."""

from .model import Hexapod

__all__ = ["Hexapod"]
