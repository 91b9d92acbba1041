"""Orientations, tilings and viewport footprints."""
