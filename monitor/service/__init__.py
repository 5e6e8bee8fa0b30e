"""The long-running processes: their threads, clocks and start-up."""
