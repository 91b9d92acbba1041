"""What Tilecast's HTML pages share: a layout, and a map of the sphere to scrub through."""
