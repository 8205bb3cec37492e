"""Skeleton files, joint sets and preprocessing, on NumPy alone."""
