"""Analyses of one function. Each returns a new result and prints nothing."""
