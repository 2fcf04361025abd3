"""Launchers that train, time and reproduce cfjax's models. Run them from a checkout."""
