"""A process above the one that imports the tests, which passes signals on and can say how that died."""
