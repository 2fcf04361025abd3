"""Holdouts, metrics of lists, tuning and backtests."""
