"""Results rendered as files and pictures."""
