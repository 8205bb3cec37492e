"""Steps from one graph to the next. Each leaves its input alone."""
