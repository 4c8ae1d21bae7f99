# Spectral clustering of one graph from all the views, for `Clusterer`.
encoders:
  - scale-by-kind
  # Matrices and sequences become tables. Tables stay as they are.
  - {use: nystrom, kernels: [], sampling: uniform}
head: fused-graph
