"""Measures speed as ratios within one run. See docs/speed.md."""
