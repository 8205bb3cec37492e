"""The frame-synchronous graph that every pass and engine shares, and its integer arithmetic."""
