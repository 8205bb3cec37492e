"""Frames in as they arrive, and predictions and events out."""
