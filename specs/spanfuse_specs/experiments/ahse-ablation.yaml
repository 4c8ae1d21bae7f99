# What each part of AHSE adds: Table 3 of its paper, with the spec `ahse` on 10,000 training rows.
# It is "Adaptive High-Dimensional Subspace Evolution Based on Broad Learning System and Error-Correcting Output Codes".
# The paper trains on all the rows, so compare the differences and not the scores.
specs:
  AHSE: ahse
  SEED:
    extends: ahse
    head: {only: seed, members: {seed: {head: {reweight: adaboost}}}}
  SEED, without FPFE:
    extends: ahse
    encoders: [{use: standardize, scale: auto}, {use: feature-priority, order: given}]
    head: {only: seed, members: {seed: {head: {reweight: adaboost}}}}
  SEED, without SA:
    extends: ahse
    head: {only: seed, members: {seed: {head: {reweight: adaboost, align: null}}}}
  SEED, without SWE:
    extends: ahse
    head: {only: seed, members: {seed: {head: {reweight: null}}}}
  PATH:
    extends: ahse
    head: {only: path}
  PATH, without SEED:
    extends: ahse
    head: {only: path, members: {path: {head: {guide: null}}}}
  PATH, without SS:
    extends: ahse
    head: {only: path, members: {path: {head: {sampling: null}}}}
  PATH, without CS:
    extends: ahse
    head: {only: path, members: {path: {head: {confidence: false}}}}
  PATH, without Flame:
    extends: ahse
    head: {only: path, members: {path: {head: {prune: null}}}}
seeds: 3
data:
  Table 3, MNIST:
    data: "mnist.npz:X_train"
    target: "mnist.npz:y_train"
    test: "mnist.npz:X_test"
    test_target: "mnist.npz:y_test"
    task: classification
    source: >-
      It is MNIST (LeCun, Cortes and Burges), as the arrays X_train, y_train, X_test and y_test, with each
      image's pixels in a row.
    training_rows: 10000
    published:
      SEED, without FPFE: 0.9885
      SEED, without SA: 0.9884
      SEED, without SWE: 0.9887
      SEED: 0.9891
      PATH, without SEED: 0.9899
      PATH, without SS: 0.9903
      PATH, without CS: 0.9908
      PATH, without Flame: 0.9902
      PATH: 0.9912
      AHSE: 0.9933
  Table 3, Fashion-MNIST:
    data: "fashion-mnist.npz:X_train"
    target: "fashion-mnist.npz:y_train"
    test: "fashion-mnist.npz:X_test"
    test_target: "fashion-mnist.npz:y_test"
    task: classification
    source: >-
      It is Fashion-MNIST (Xiao, Rasul and Vollgraf), as the arrays X_train, y_train, X_test and y_test, with
      each image's pixels in a row.
    training_rows: 10000
    published:
      SEED, without FPFE: 0.9189
      SEED, without SA: 0.9202
      SEED, without SWE: 0.92
      SEED: 0.9222
      PATH, without SEED: 0.9267
      PATH, without SS: 0.9278
      PATH, without CS: 0.9306
      PATH, without Flame: 0.9259
      PATH: 0.9319
      AHSE: 0.9372
  Table 3, CIFAR10:
    data: "cifar10-features.npz:X_train"
    target: "cifar10-features.npz:y_train"
    test: "cifar10-features.npz:X_test"
    test_target: "cifar10-features.npz:y_test"
    task: classification
    source: >-
      It is CIFAR-10 (Krizhevsky), as the arrays X_train, y_train, X_test and y_test, with each image's
      features from a pretrained ResNet in a row.
    training_rows: 10000
    published:
      SEED, without FPFE: 0.9357
      SEED, without SA: 0.9362
      SEED, without SWE: 0.9366
      SEED: 0.9378
      PATH, without SEED: 0.9507
      PATH, without SS: 0.9524
      PATH, without CS: 0.9545
      PATH, without Flame: 0.949
      PATH: 0.9563
      AHSE: 0.9597
  Table 3, CIFAR100:
    data: "cifar100-features.npz:X_train"
    target: "cifar100-features.npz:y_train"
    test: "cifar100-features.npz:X_test"
    test_target: "cifar100-features.npz:y_test"
    task: classification
    source: >-
      It is CIFAR-100 (Krizhevsky), as the arrays X_train, y_train, X_test and y_test, with each image's
      features from a pretrained ResNet in a row.
    training_rows: 10000
    published:
      SEED, without FPFE: 0.7621
      SEED, without SA: 0.7652
      SEED, without SWE: 0.7664
      SEED: 0.7693
      PATH, without SEED: 0.781
      PATH, without SS: 0.7842
      PATH, without CS: 0.7874
      PATH, without Flame: 0.7791
      PATH: 0.7896
      AHSE: 0.7944
  Table 3, MiniImageNet:
    data: "mini-imagenet-features.npz:X_train"
    target: "mini-imagenet-features.npz:y_train"
    test: "mini-imagenet-features.npz:X_test"
    test_target: "mini-imagenet-features.npz:y_test"
    task: classification
    source: >-
      It is Mini-ImageNet (a subset of ImageNet, Russakovsky and others), as the arrays X_train, y_train,
      X_test and y_test, with each image's features from MoCo-v3 in a row.
    training_rows: 10000
    published:
      SEED, without FPFE: 0.7168
      SEED, without SA: 0.7216
      SEED, without SWE: 0.7203
      SEED: 0.7268
      PATH, without SEED: 0.7312
      PATH, without SS: 0.7358
      PATH, without CS: 0.7387
      PATH, without Flame: 0.7323
      PATH: 0.7402
      AHSE: 0.7459
  Table 3, TinyImageNet:
    data: "tiny-imagenet-features.npz:X_train"
    target: "tiny-imagenet-features.npz:y_train"
    test: "tiny-imagenet-features.npz:X_test"
    test_target: "tiny-imagenet-features.npz:y_test"
    task: classification
    source: >-
      It is Tiny ImageNet (a subset of ImageNet, Russakovsky and others), as the arrays X_train, y_train,
      X_test and y_test, with each image's features from MoCo-v3 in a row.
    training_rows: 10000
    published:
      SEED, without FPFE: 0.5565
      SEED, without SA: 0.5627
      SEED, without SWE: 0.5598
      SEED: 0.5673
      PATH, without SEED: 0.5685
      PATH, without SS: 0.5722
      PATH, without CS: 0.5741
      PATH, without Flame: 0.5682
      PATH: 0.5766
      AHSE: 0.5842
