"""The bundle: a folder that holds the whole deployed program."""
