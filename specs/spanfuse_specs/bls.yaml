# A broad learning system: feature nodes, enhancement nodes and one ridge regression.
encoders:
  - {use: standardize, scale: auto}
  - sparse-map
  - enhance
head: ridge
