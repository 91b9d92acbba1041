"""Drivers give the player the time, the files and its plans: in virtual time or over HTTP."""
