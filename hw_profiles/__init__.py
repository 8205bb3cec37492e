"""Hardware limits as data, and their loader."""
