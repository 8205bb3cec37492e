"""Conversions between the graph and other formats, one file a direction."""
