"""Runs unittest suites as trees of actions, with the outcomes that unittest would give."""
