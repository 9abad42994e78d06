"""Mosaics made of other mosaics: placed, warped, stacked and composited."""
