# AHSE's deep ensemble beside one perceptron and a vote of five, on raw pixels: Table 12 of its paper.
# It is "Adaptive High-Dimensional Subspace Evolution Based on Broad Learning System and Error-Correcting Output Codes".
specs:
  mlp: mlp
  vote:
    head:
      use: vote
      members: {a: mlp, b: mlp, c: mlp, d: mlp, e: mlp}
  ahse-deep: ahse-deep
data:
  Table 12, MNIST:
    data: "mnist.npz:X_train"
    target: "mnist.npz:y_train"
    test: "mnist.npz:X_test"
    test_target: "mnist.npz:y_test"
    task: classification
    source: >-
      It is MNIST (LeCun, Cortes and Burges), as the arrays X_train, y_train, X_test and y_test, with each
      image's pixels in a row.
    published: {mlp: 0.9739, vote: 0.9802, ahse-deep: 0.9843}
  Table 12, Fashion-MNIST:
    data: "fashion-mnist.npz:X_train"
    target: "fashion-mnist.npz:y_train"
    test: "fashion-mnist.npz:X_test"
    test_target: "fashion-mnist.npz:y_test"
    task: classification
    source: >-
      It is Fashion-MNIST (Xiao, Rasul and Vollgraf), as the arrays X_train, y_train, X_test and y_test, with
      each image's pixels in a row.
    published: {mlp: 0.8423, vote: 0.8652, ahse-deep: 0.8614}
  Table 12, CIFAR10:
    data: "cifar10.npz:X_train"
    target: "cifar10.npz:y_train"
    test: "cifar10.npz:X_test"
    test_target: "cifar10.npz:y_test"
    task: classification
    source: >-
      It is CIFAR-10 (Krizhevsky), as the arrays X_train, y_train, X_test and y_test, with each image's pixels
      in a row.
    published: {mlp: 0.562, vote: 0.5712, ahse-deep: 0.5804}
  Table 12, CIFAR100:
    data: "cifar100.npz:X_train"
    target: "cifar100.npz:y_train"
    test: "cifar100.npz:X_test"
    test_target: "cifar100.npz:y_test"
    task: classification
    source: >-
      It is CIFAR-100 (Krizhevsky), as the arrays X_train, y_train, X_test and y_test, with each image's
      pixels in a row.
    published: {mlp: 0.2607, vote: 0.2748, ahse-deep: 0.2913}
  Table 12, MiniImageNet:
    data: "mini-imagenet.npz:X_train"
    target: "mini-imagenet.npz:y_train"
    test: "mini-imagenet.npz:X_test"
    test_target: "mini-imagenet.npz:y_test"
    task: classification
    source: >-
      It is Mini-ImageNet (a subset of ImageNet, Russakovsky and others), as the arrays X_train, y_train,
      X_test and y_test, with each image's pixels in a row.
    published: {mlp: 0.2557, vote: 0.2653, ahse-deep: 0.2821}
  Table 12, TinyImageNet:
    data: "tiny-imagenet.npz:X_train"
    target: "tiny-imagenet.npz:y_train"
    test: "tiny-imagenet.npz:X_test"
    test_target: "tiny-imagenet.npz:y_test"
    task: classification
    source: >-
      It is Tiny ImageNet (a subset of ImageNet, Russakovsky and others), as the arrays X_train, y_train,
      X_test and y_test, with each image's pixels in a row.
    published: {mlp: 0.219, vote: 0.2374, ahse-deep: 0.2505}
