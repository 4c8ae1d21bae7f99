# AHSE's series branch alone: a ridge regression that grows on ever fewer of the best columns.
encoders:
  - {use: standardize, scale: auto}
  - feature-priority
head: series
