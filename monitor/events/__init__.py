"""Messages to columns: formats, field paths, names and times."""
