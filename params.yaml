# `dvc repro` and the flows read this file, and so does `fuzzyseg run --params params.yaml`.
# `dvc exp run -S KEY=VALUE` changes only keys that are listed here; any parameter can be added.

project:                          # only the flows read this section
  scene: data/sample/scene.tif    # your own: a file, or a folder of bands or tiles, in data/
  truth: null                     # a raster, polygons or points; the sample brings its own
  examples: null                  # points, polygons or a raster of your own classes, or a list
  zones: null                     # polygons to sum areas by
  model: null                     # a model.json to label with, instead of fitting
  previous: null                  # a model.json whose class numbers a new fit keeps
  scenes: data/scenes             # the folder or STAC search that flows.reprocess and flows.serve watch
  group_by: day                   # or one composite for each month or year
  per_scene: false                # true fits each of those scenes on its own
  resources: {}                   # tile, workers, memory, scheduler, device

seed: 0

input:
  bands: null                     # such as [4, 3, 2]
  nodata: null
  mask: null                      # polygons or a raster of the area of interest
  area: null                      # polygons to clip the map to, and to search a STAC API in
  collection: null                # of a STAC API, such as sentinel-2-l2a
  dates: null                     # such as 2024-05/2024-09, or 2024-01/.. with no end
  downsample: 1

denoise:
  impulse: auto                   # auto, always or never

features:
  bias_field: false
  median: 0
  gaussian: 0
  decibels: 0
  deviation: 0
  differences: []                 # such as [[nir, red]]

normalize:
  method: zscore                  # none, minmax, zscore or percentile
  per_band: auto
  match: auto                     # never keeps each scene's own brightness

segment:
  method: hmrf                    # or flicm, fcm, frfcm, kmeans and others
  classes: 5                      # or auto
  window: 3
  fuzziness: 2.0
  sweeps: auto
  beta: null
  exact: false

# Changing anything below does not segment again, except output.memberships.
postprocess:
  merge: []                       # such as [[2, 3]]
  opening: 0
  closing: 0
  smooth: 0
  min_confidence: 0
  corrections: null               # polygons whose class overrides the map's
  fill_holes: false
  min_size: 0                     # pixels, or an area such as 0.5 ha

evaluate:
  field: null                     # the attribute that holds the class in vector truth
  matching: auto

output:
  names: []                       # such as [water, forest]
  colours: []
  confidence: false
  memberships: false
  polygons: false
  zone_field: null                # the attribute that names each zone, if not `name`
  report: true
