"""Replays the past: fit before a cut, and score the lists on what people did after it."""
