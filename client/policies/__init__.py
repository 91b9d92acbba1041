"""Policies: which tiles to fetch, at which quality. Each is a function of what it is shown."""
