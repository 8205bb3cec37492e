"""Loading and running a bundle. It imports neither torch nor the compiler."""
