"""Helpers for test authors."""
