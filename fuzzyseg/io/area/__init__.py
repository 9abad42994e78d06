"""Narrowing an open mosaic to the area of interest."""
