"""What survives a restart: the checkpoint, the journal and the join's store."""
