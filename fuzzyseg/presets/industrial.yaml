# Dark defects on a machined or unevenly lit surface. The smaller class is the defects.
denoise:
  impulse: never # a pinhole is no impulse
features:
  spots: 1
  spot_shade: dark # or bright, or both
  spot_size: 60 # the largest defect, in pixels
segment:
  method: flicm
  classes: 2
postprocess:
  min_size: 30 # the smallest defect, in pixels
