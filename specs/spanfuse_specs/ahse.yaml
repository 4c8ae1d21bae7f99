# Adaptive high-dimensional subspace evolution, repaired where the paper's text does not work.
encoders:
  - {use: standardize, scale: auto}
  - feature-priority
head:
  use: spot
  members:
    seed:
      head:
        use: series
        schedule: auto
        start: sparse-map
        align: lasso
        nodes: {use: enhance, share: 0.3}
        stop: plateau
    path:
      head:
        use: parallel
        guide: previous
        sparsify: sparse-map
        nodes: {use: enhance, share: 0.9}
        pool: dense
        prune: flame
        stop: plateau
