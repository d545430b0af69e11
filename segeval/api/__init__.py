"""The functions that users call. Each joins reading, scanning, statistics and presentation."""
