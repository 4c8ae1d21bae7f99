# ahse-paper at the widths of the paper's Table 5 for TinyImageNet, as MoCo-v3 features.
extends: ahse-paper
head:
  circuit:
    encoders:
      - {use: sparse-map, norm: l1, width: 20, windows: 25}
      - {use: enhance, width: 90, precision: double}
  members:
    seed:
      head:
        start: {width: 30, windows: 20}
        nodes: {width: 10000}
    path:
      head:
        sparsify: {width: 30, windows: 20}
        nodes: {width: 10000}
