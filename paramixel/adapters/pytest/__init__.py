"""Real pytest collects and runs each item. Paramixel decides where, and outlives its crashes."""
