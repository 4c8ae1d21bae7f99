# ahse-paper at the widths of the paper's Tables 5 and 16 for CIFAR100, as ResNet features.
extends: ahse-paper
head:
  circuit:
    encoders:
      - {use: sparse-map, norm: l1, width: 10, windows: 10}
      - {use: enhance, width: 10, precision: double}
  members:
    seed:
      head:
        schedule: {family: linear}
        start: {width: 128, windows: 20}
        nodes: {width: 5000}
    path:
      head:
        sparsify: {width: 128, windows: 20}
        nodes: {width: 10000}
        pool: {length: 200}
