# Sparse CCA with the target as a further block, as in DIABLO, and a linear model on its factors.
encoders:
  - standardize
  - {use: sparse-cca, target: 10, keep: 10}
head: {use: convex, penalties: [{use: l2, strength: 0.01}]}
keep_rows: auto
