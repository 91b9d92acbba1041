"""Rate rules: how many bits a segment-at-a-time policy may spend on the next segment."""
