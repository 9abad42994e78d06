"""The values that every other package speaks in: grids, blocks of pixels, mosaics, errors."""
