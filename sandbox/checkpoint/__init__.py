"""Takes and restores the three parts of a checkpoint: working tree, database and conversation."""
