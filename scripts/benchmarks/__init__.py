"""The parts of `scripts/benchmark`. They need only the standard library, and Linux."""
