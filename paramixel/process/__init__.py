"""Processes, pipes, signals and serialization."""
