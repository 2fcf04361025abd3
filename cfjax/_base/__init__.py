"""Errors, settings, files, limits and progress."""
