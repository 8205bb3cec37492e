"""The front end of NIR graphs from other frameworks. It needs no torch."""
