"""The bundle: a folder that holds the whole deployed program."""

DEFAULT_BUNDLE = "s3t-bundle"
