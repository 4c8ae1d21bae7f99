# Adaptive high-dimensional subspace evolution, repaired where the paper's text does not work.
encoders:
  - {use: standardize, scale: auto}
  - feature-priority
head:
  use: spot
  members:
    seed:
      head: {use: series, schedule: auto, start: sparse-map, align: lasso, stop: plateau}
    path:
      head: {use: parallel, guide: previous, sparsify: sparse-map, pool: dense, prune: flame, stop: plateau}
