"""The built-in actions. They choose their next child and know nothing of processes."""
