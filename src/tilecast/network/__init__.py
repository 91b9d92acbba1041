"""The link between server and headset, and the connections over it. Nothing here does I/O."""
