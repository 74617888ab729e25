"""The formula engine, and the files that it loads."""
