"""The player: a state machine that is told the time and what has arrived. It does no I/O."""
