"""Helpers that need no running tree: for test authors, and for the layers above."""
