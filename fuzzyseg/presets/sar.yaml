# Radar backscatter, as power, amplitude or decibels.
denoise:
  impulse: never # bright scatterers are real
features:
  decibels: 1 # makes speckle equally strong in every class
segment:
  sweeps: 24 # a single look leaves the neighbours more to settle
