"""Skeleton files as trackers and data sets write them. A reader changes no value, and says what it knows of them."""
