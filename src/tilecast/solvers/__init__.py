"""Solvers that share a budget of bytes or time among tiles."""
