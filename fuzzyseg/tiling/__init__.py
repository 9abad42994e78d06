"""Cutting a mosaic into tiles, running a function on each, and storing what comes out."""
