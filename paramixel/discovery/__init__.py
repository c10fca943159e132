"""Finding, selecting and ordering what to run."""
