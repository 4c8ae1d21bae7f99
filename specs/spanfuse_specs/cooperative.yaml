# Cooperative learning: a lasso whose views are also asked to agree in their predictions.
encoders: [standardize]
head:
  use: convex
  penalties:
    - l1
    - {use: agreement, strength: 0.02, relative: true}
keep_rows: auto
search:
  head.penalties.agreement.strength: {low: 0.001, high: 1, log: true}
