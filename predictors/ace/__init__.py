"""ACE: which object of an AR scene a viewer will watch, from the patterns of earlier viewers."""
