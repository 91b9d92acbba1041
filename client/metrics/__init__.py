"""Scoring a session, and its logs on disk."""
