"""Whole jobs, from files to a folder of results."""
