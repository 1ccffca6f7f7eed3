"""Ways to go from what a cluster runs to what it should, each written once for every provider."""

from cloud_ops.server_groups.strategies.base import Strategy
from cloud_ops.server_groups.strategies.rolling_red_black import RollingRedBlack
from cloud_ops.server_groups.strategies.simple import Highlander, NoStrategy, RedBlack
from cloud_ops.server_groups.strategies.weighted import Weighted

# Those that make a new group. rollingpush, which does not, is a RollingPush.
STRATEGIES: dict[str, Strategy] = {
    "none": NoStrategy(),
    "highlander": Highlander(),
    "redblack": RedBlack(),
    "rollingredblack": RollingRedBlack(),
    "weighted": Weighted(),
}

__all__ = ["STRATEGIES", "Strategy"]
