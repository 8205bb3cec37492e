"""Comparing a bundle with the model that it was made from, layer by layer."""
