"""`tilecast sweep`: a grid of virtual sessions, from an experiment file to a table."""
