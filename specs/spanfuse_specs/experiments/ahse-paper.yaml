# The accuracies of AHSE's paper on images, speech and genes, in its Tables 1, 2, 7 and 9.
# It is "Adaptive High-Dimensional Subspace Evolution Based on Broad Learning System and Error-Correcting Output Codes".
# The paper does not state its splits of the speech corpora or of the gene sets, which get five folds here.
specs:
  ahse-paper: ahse-paper
  ahse: ahse
  bls: bls
data:
  Table 1, MNIST:
    data: "mnist.npz:X_train"
    target: "mnist.npz:y_train"
    test: "mnist.npz:X_test"
    test_target: "mnist.npz:y_test"
    task: classification
    source: >-
      It is MNIST (LeCun, Cortes and Burges), as the arrays X_train, y_train, X_test and y_test, with each
      image's pixels in a row.
    specs: {ahse-paper: ahse-paper-mnist}
    published: {ahse-paper: 0.9933, bls: 0.9874}
  Table 1, Fashion-MNIST:
    data: "fashion-mnist.npz:X_train"
    target: "fashion-mnist.npz:y_train"
    test: "fashion-mnist.npz:X_test"
    test_target: "fashion-mnist.npz:y_test"
    task: classification
    source: >-
      It is Fashion-MNIST (Xiao, Rasul and Vollgraf), as the arrays X_train, y_train, X_test and y_test, with
      each image's pixels in a row.
    specs: {ahse-paper: ahse-paper-fashion}
    published: {ahse-paper: 0.9372, bls: 0.9139}
  Table 1, CIFAR10:
    data: "cifar10-features.npz:X_train"
    target: "cifar10-features.npz:y_train"
    test: "cifar10-features.npz:X_test"
    test_target: "cifar10-features.npz:y_test"
    task: classification
    source: >-
      It is CIFAR-10 (Krizhevsky), as the arrays X_train, y_train, X_test and y_test, with each image's
      features from a pretrained ResNet in a row.
    specs: {ahse-paper: ahse-paper-cifar10}
    published: {ahse-paper: 0.9597, bls: 0.9314}
  Table 2, CIFAR100:
    data: "cifar100-features.npz:X_train"
    target: "cifar100-features.npz:y_train"
    test: "cifar100-features.npz:X_test"
    test_target: "cifar100-features.npz:y_test"
    task: classification
    source: >-
      It is CIFAR-100 (Krizhevsky), as the arrays X_train, y_train, X_test and y_test, with each image's
      features from a pretrained ResNet in a row.
    specs: {ahse-paper: ahse-paper-cifar100}
    published: {ahse-paper: 0.7944, bls: 0.7564}
  Table 2, MiniImageNet:
    data: "mini-imagenet-features.npz:X_train"
    target: "mini-imagenet-features.npz:y_train"
    test: "mini-imagenet-features.npz:X_test"
    test_target: "mini-imagenet-features.npz:y_test"
    task: classification
    source: >-
      It is Mini-ImageNet (a subset of ImageNet, Russakovsky and others), as the arrays X_train, y_train,
      X_test and y_test, with each image's features from MoCo-v3 in a row.
    specs: {ahse-paper: ahse-paper-mini-imagenet}
    published: {ahse-paper: 0.7459, bls: 0.7113}
  Table 2, TinyImageNet:
    data: "tiny-imagenet-features.npz:X_train"
    target: "tiny-imagenet-features.npz:y_train"
    test: "tiny-imagenet-features.npz:X_test"
    test_target: "tiny-imagenet-features.npz:y_test"
    task: classification
    source: >-
      It is Tiny ImageNet (a subset of ImageNet, Russakovsky and others), as the arrays X_train, y_train,
      X_test and y_test, with each image's features from MoCo-v3 in a row.
    specs: {ahse-paper: ahse-paper-tiny-imagenet}
    published: {ahse-paper: 0.5842, bls: 0.5486}
  Table 7, CREMA-D:
    data: speech/crema-d.npz
    task: classification
    source: >-
      It is CREMA-D (Cao and others 2014), as the arrays X, with each recording's features from Wav2vec 2.0
      Base in a row, and y, with its emotion.
    published: {ahse-paper: 0.8153}
  Table 7, EMOVO:
    data: speech/emovo.npz
    task: classification
    source: >-
      It is EMOVO (Costantini and others 2014), as the arrays X, with each recording's features from Wav2vec
      2.0 Base in a row, and y, with its emotion.
    published: {ahse-paper: 0.9327}
  Table 7, SAVEE:
    data: speech/savee.npz
    task: classification
    source: >-
      It is SAVEE (Jackson and Haq 2014), as the arrays X, with each recording's features from Wav2vec 2.0
      Base in a row, and y, with its emotion.
    published: {ahse-paper: 0.9649}
  Table 7, RAVDESS:
    data: speech/ravdess.npz
    task: classification
    source: >-
      It is RAVDESS (Livingstone and Russo 2018), as the arrays X, with each recording's features from Wav2vec
      2.0 Base in a row, and y, with its emotion.
    published: {ahse-paper: 0.9485}
  Table 7, IEMOCAP:
    data: speech/iemocap.npz
    task: classification
    source: >-
      It is IEMOCAP (Busso and others 2008), as the arrays X, with each recording's features from Wav2vec 2.0
      Base in a row, and y, with its emotion.
    published: {ahse-paper: 0.8018}
  Table 9, ALL:
    data: genes/allaml.npz
    task: classification
    source: >-
      It is ALLAML from the scikit-feature collection (J. Li and others), as the arrays X and y.
    published: {ahse-paper: 0.9849}
  Table 9, Carcinom:
    data: genes/carcinom.npz
    task: classification
    source: >-
      It is Carcinom from the scikit-feature collection (J. Li and others), as the arrays X and y.
    published: {ahse-paper: 0.9511}
  Table 9, CLL_sub:
    data: genes/cll_sub_111.npz
    task: classification
    source: >-
      It is CLL_SUB_111 from the scikit-feature collection (J. Li and others), as the arrays X and y.
    published: {ahse-paper: 0.8043}
  Table 9, Glioma:
    data: genes/glioma.npz
    task: classification
    source: >-
      It is GLIOMA from the scikit-feature collection (J. Li and others), as the arrays X and y.
    published: {ahse-paper: 0.8387}
  Table 9, Tox:
    data: genes/tox171.npz
    task: classification
    source: >-
      It is TOX_171 from the scikit-feature collection (J. Li and others), as the arrays X and y.
    published: {ahse-paper: 0.8874}
