# WBSNN with one part changed at a time.
data:
  MNIST:
    data: "mnist.npz:X_train"
    target: "mnist.npz:y_train"
    test: "mnist.npz:X_test"
    test_target: "mnist.npz:y_test"
    training_rows: 5000
    overrides: {encoders: [{use: pca, n_components: 15, whiten: true}]}
  angle:
    data: swiss-roll-angle(n_samples=7000)
    test_rows: 5000
    overrides: {encoders: [standardize]}
specs: [wbsnn]
ablations:
  alpha_kL: {head.gate: alpha_kL}
  alpha_k_shared: {head.gate: alpha_k_shared}
  alpha_k_separate: {head.gate: alpha_k_separate}
  rank-one: {head.interpolator: rank-one}
  pseudoinverse: {head.interpolator: pseudoinverse}
  k-centre anchors: {head.anchors: k-centre}
  weights fixed at 1: {head.weights: 1}
  unbounded gates: {head.bounded: false}
seeds: 3
