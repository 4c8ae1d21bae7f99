# AHSE as its paper's text has it, with widths that follow the data.
# Algorithms 1 to 8 of "Adaptive High-Dimensional Subspace Evolution Based on Broad Learning System and
# Error-Correcting Output Codes".
extends: ahse
encoders:
  - {use: standardize, scale: auto, robust: false}
  - feature-priority
hold_out_from: 0
head:
  weighting: loss
  compare: false
  rows: null
  circuit:
    encoders:
      - {use: sparse-map, norm: l1, width: 20, windows: 10}
      - {use: enhance, width: 30, precision: double}
  members:
    seed:
      head:
        schedule: {family: rules}
        start: {norm: l1}
        nodes: {share: 0.35}
        reweight: adaboost
        refit: false
        stop: {rows: training, calibrated: false}
    path:
      head:
        sampling: softmax
        sparsify: {norm: l1}
        nodes: {share: 1}
        sharpness: 1
        combine: sum
        stop: {calibrated: false}
