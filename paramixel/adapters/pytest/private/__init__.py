"""Every use of the private API of pytest and what it works with, for pytest 8 and 9."""
