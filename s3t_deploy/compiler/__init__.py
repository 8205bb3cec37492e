"""From a float graph to a bundle."""
