"""What Tilecast's HTML pages share: a layout, and a map of the sphere with a time slider."""
