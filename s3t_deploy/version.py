"""The release, which both distributions share."""

VERSION = "0.2.0"
