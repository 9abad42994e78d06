"""How files and arrays that are no satellite product become one scene.

Nothing declares what they hold, so `assembly` decides from their names, places and dates.
"""
