# flows/python starts the Python that has fuzzyseg, whether or not its environment is active.
stages:
  sample:
    desc: Generate a noisy four-band mosaic and its truth.
    cmd: sh flows/python -m flows.sample
    deps:
      - flows/sample.py
    outs:
      - data/sample

  fingerprint:
    desc: Hash what DVC cannot list here, the library and the files that parameters name.
    cmd: sh flows/python -m flows.fingerprint
    always_changed: true
    deps:
      - ${project.scene}
    outs:
      - data/fingerprints

  segment:
    desc: Fit a model and label every tile.
    cmd: sh flows/python -m flows.segment
    deps:
      - ${project.scene}
      - data/fingerprints/segment.json
      - flows/segment.py
      - tasks/stages.py
    params:
      - seed
      - input
      - denoise
      - features
      - normalize
      - segment
      - output.memberships
    outs:
      - data/segmented

  evaluate:
    desc: Clean, export, score and report the labelled tiles.
    cmd: sh flows/python -m flows.evaluate
    deps:
      - data/segmented
      - data/fingerprints
      - flows/evaluate.py
      - tasks/stages.py
    params:
      - seed
      - input
      - denoise
      - features
      - normalize
      - segment
      - postprocess
      - evaluate
      - output
    outs:
      # It persists because it also holds the labelled tiles, and a failed run must leave it whole.
      - data/result:
          persist: true
      - data/plots:
          persist: true
    metrics:
      - data/metrics.json:
          cache: false
          persist: true

plots:
  - Class shares:
      template: bar_horizontal
      x: share
      y:
        data/plots/classes.json: name
  - Convergence:
      x: round
      y:
        data/plots/convergence.json: objective
  - data/plots/map.png
