# ahse on local patch features, for flattened square images.
extends: ahse
encoders: [{use: patches, filters: 96, robust: true}, feature-priority]
head:
  members:
    # Patch features span many more directions than pixels do: wider feature nodes, and smoother nodes on them.
    seed:
      head:
        rounds: 2
        # Below this, single precision cannot extend the factor by so wide a block.
        ridge: 3e-4
        schedule: {use: linear, slope: 0.2}
        start: {width: 800, windows: 1, penalty: 0.05}
        nodes: {use: enhance, share: 0.35, spread: 0.6}
    path:
      head:
        sparsify: {width: 1200, windows: 1, penalty: 0.05}
        nodes: {use: enhance, share: 1.3, spread: 0.6}
