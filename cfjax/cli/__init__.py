"""The `cfjax` command."""

from cfjax.cli.app import main

__all__ = ["main"]
