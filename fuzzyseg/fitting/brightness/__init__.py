"""Matching a scene's brightness to a model's, so that one model serves every date.

`match` finds a gain and an offset for each band from pixels of the same ground, and `statistics`
where there is no such ground. `together` does so for several scenes before one model is fitted.
"""
