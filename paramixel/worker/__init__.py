"""What runs inside a worker: the code that walks a unit and calls the tests."""
