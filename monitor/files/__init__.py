"""Reading logs from files, in time order."""
