"""From each thing that `export` reads to a float graph, and the task that goes with it."""
