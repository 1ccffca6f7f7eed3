"""Ways to go from a cluster's old groups to its new one, each written once for every provider."""

from cloud_ops.strategies.base import Strategy
from cloud_ops.strategies.simple import Highlander, NoStrategy, RedBlack

STRATEGIES: dict[str, Strategy] = {"none": NoStrategy(), "highlander": Highlander(), "redblack": RedBlack()}

__all__ = ["STRATEGIES", "Strategy"]
