"""A run is an append-only folder. Its journal is the truth, and everything else is a view of it."""
