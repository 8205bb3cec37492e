"""The Lava engine. Only this subpackage imports Lava, and only in the worker process."""
