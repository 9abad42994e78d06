seed: 0
input:
  bands:
  variables:
  series:
  nodata:
  detect_fill: true
  mask:
  combine: auto
  overlap: first
  crs:
  resolution:
  bounds:
  crop:
  downsample: 1
denoise:
  impulse: auto
change:
  measure: auto
  smoothing: 1.0
  calibrate: true
features:
  bias_field: false
  bias_stiffness: 1.0
  median: 0
  gaussian: 0.0
  bilateral: 0.0
  bilateral_range: 2.0
  clahe: 0.0
  clahe_cells: 8
  bands:
  grey: 0.0
  lab: 0.0
  rgb:
  decibels: 0.0
  differences: []
  coordinates: 0.0
  mean: 0.0
  deviation: 0.0
  gradient: 0.0
  orientation: 0.0
  window: 7
  spots: 0.0
  spot_shade: dark
  spot_size: 60
normalize:
  method: zscore
  per_band: false
  components: auto
segment:
  method: hmrf
  classes: 3
  max_classes: 10
  window: 3
  window_mode: fixed
  fuzziness: 2.0
  sweeps: auto
  exact: false
  distance: squared
  alpha:
  beta:
  sigma_space: 2.0
  sigma_mean: 1.5
  superpixel_size: 6
  start: kmeans++
  centres:
  restarts: 4
  stop: centres
  tolerance:
  max_rounds: 200
postprocess:
  merge: []
  target:
  edge_band: 0
  threshold:
  opening: 0
  closing: 0
  smooth: 0
  min_confidence: 0.0
  corrections:
  corrections_field: class
  fill_holes: false
  min_size: 4
  rejudge: false
evaluate:
  field:
  background: false
  unlabelled:
  matching: auto
  boundaries: true
output:
  names:
    '1': a
    '2': b
    '3': c
  colours: {}
  confidence: false
  memberships: true
  polygons: false
  points: 0
  report: false
