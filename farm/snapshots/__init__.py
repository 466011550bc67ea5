"""A run outside its controller: as one file, as a checkpoint to visit, and as what it leaves behind."""
