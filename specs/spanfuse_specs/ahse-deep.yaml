# AHSE's deep ensemble: five perceptrons on evolving subspaces and row weights, fused by validation.
encoders:
  - {use: standardize, scale: auto}
  - feature-priority
head: {use: boost, member: {head: mlp}, rounds: 5, schedule: auto, reweight: adaboost}
