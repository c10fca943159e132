"""The parent's event loops, which connect the engine to workers."""
