"""How a host model names its state."""

STATE_PREFIX = "state."  # an input that is zero after a reset
NEXT_PREFIX = "next."  # the output that gives it for the next call
