"""The freezes that people set and lift. The runner enforces them."""
