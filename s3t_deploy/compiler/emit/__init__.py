"""Writing an integer graph out: the bundle, and files for other tools."""
