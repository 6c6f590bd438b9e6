"""The console in Chromium, with its scripts and styles."""
