"""Ways to run a graph. All give the same spikes."""
