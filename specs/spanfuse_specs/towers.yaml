# A network for each view, fused by attention and trained to do without any of them.
encoders: [{use: standardize, scale: tuned}]
head:
  use: neural
  network: {use: towers, fusion: attention, view_dropout: 0.2}
  solver: {batch: 32, epochs: 60}
