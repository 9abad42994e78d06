seed: 0
input:
  bands: ["red", "nir"]
  variables: null
  series: null
  nodata: null
  detect_fill: true
  area: "districts.gpkg|Santarém"
  mask: null
  combine: "auto"
  overlap: "first"
  balance: "never"
  clouds: "keep"
  collection: "sentinel-2-l2a"
  cloud_cover: 60.0
  dates: "2024-05/.."
  composite: "monthly"
  crs: null
  resolution: null
  bounds: null
  bbox: [15.0, 45.1, 15.2, 45.3]
  crop: null
  downsample: 1
denoise:
  impulse: "auto"
  min_bands: "all"
change:
  before_dates: null
  after_dates: null
  measure: "auto"
  direction: "decrease"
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
  bands: null
  grey: 0.0
  lab: 0.0
  rgb: null
  decibels: 0.0
  differences: []
  coordinates: 0.0
  mean: 0.0
  deviation: 0.0
  gradient: 0.0
  orientation: 0.0
  window: 7
  spots: 0.0
  spot_shade: "dark"
  spot_size: 60
normalize:
  method: "zscore"
  per_band: true
  components: "auto"
  match: "never"
segment:
  method: "hmrf"
  classes: "auto"
  max_classes: 10
  window: 3
  window_mode: "fixed"
  fuzziness: 2.0
  sweeps: "auto"
  exact: false
  distance: "squared"
  alpha: null
  beta: null
  sigma_space: 2.0
  sigma_mean: 1.5
  superpixel_size: 6
  start: "hierarchical"
  centres: null
  restarts: null
  stop: "centres"
  tolerance: null
  max_rounds: 200
postprocess:
  merge: [[2, 3]]
  target: null
  edge_band: 0
  threshold: null
  opening: 0
  closing: 0
  smooth: 0
  min_confidence: 0.0
  corrections: null
  corrections_field: "class"
  fill_holes: false
  min_size: "0.5 ha"
  rejudge: false
evaluate:
  field: null
  background: false
  unlabelled: null
  matching: "auto"
  boundaries: true
output:
  names: {}
  colours: {"1": "#1b7837"}
  confidence: false
  memberships: false
  composite: true
  polygons: false
  points: 0
  questions: 9
  zone_field: "NAME"
  report: true
project:
  scenes: https://stac.example/v1
  group_by: month
  examples: [inputs/field.gpkg, inputs/answers.csv]
  zones: inputs/districts.gpkg
