"""The controller: turns a prompt into a tested repository, built in Docker sandboxes."""

__version__ = "0.1.0"
