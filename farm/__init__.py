"""The controller: turns a prompt into a tested repository, built in Docker sandboxes."""

__version__ = "0.1.0"
GC_THRESHOLD = 50_000  # imports, and each request to the gateway, make thousands of objects and next to no cycles
