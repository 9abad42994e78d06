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
    deps:
      - ${project.scene}
      - flows/fingerprint.py
    params:
      - input
      - postprocess.corrections
      - project.truth
      - project.model
      - project.previous
    outs:
      - data/fingerprints
      # Links to those files. A change behind one makes this stage run again.
      - data/links/library:
          cache: false
          persist: true
      - data/links/files:
          cache: false
          persist: true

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
      # It persists, since a failed run must leave it whole.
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
