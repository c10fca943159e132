"""The command line: a supervisor that parses it, above the main process that imports the tests."""
