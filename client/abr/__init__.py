"""Adaptive bitrate algorithms: which tiles to fetch, and at which quality."""
