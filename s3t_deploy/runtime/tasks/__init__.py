"""From a user's data to a graph's inputs, and from its outputs to answers."""
