"""From a schedule to cores: tiling, placement, counted activity and estimated cost."""
