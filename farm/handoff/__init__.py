"""Turns a run into a repository for a developer."""
