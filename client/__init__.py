"""The emulated headset. docs/development.md follows one tile through it."""
