"""Files and tables to events."""
