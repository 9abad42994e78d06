# A brain in T1: fluid, grey matter and white matter, in that order.
# Strip the skull first, or give the brain as input.mask.
input:
  nodata: 0 # the background of a stripped scan
denoise:
  impulse: never
features:
  bias_field: true
segment:
  classes: 3
  beta: 0.7 # more would erode cortex that is a few voxels thick
