"""Contracts that a backend or a method of your own can be tested against, with pytest."""

from .methods import MethodContract
from .scorers import ScorerContract

__all__ = ["MethodContract", "ScorerContract"]
