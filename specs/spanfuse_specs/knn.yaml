# The five nearest neighbours, which the ASKF paper takes as a baseline.
encoders: [standardize]
head:
  use: sklearn
  estimator: KNeighbors
  params: {n_neighbors: 5, algorithm: brute}
search:
  head.params.n_neighbors: {low: 1, high: 30, integer: true}
keep_rows: auto
