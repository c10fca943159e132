"""The console and the reports. They see only results."""
