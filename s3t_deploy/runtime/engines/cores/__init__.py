"""Running a mapping core by core, each core knowing only its own tables and its messages."""
