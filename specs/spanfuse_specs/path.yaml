# AHSE's parallel branch alone, without a guide: broad networks on sampled subspaces, with output codes.
encoders:
  - {use: standardize, scale: auto}
  - feature-priority
head: parallel
