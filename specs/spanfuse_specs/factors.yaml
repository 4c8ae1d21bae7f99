# Group factor analysis, for `Factors`: factors that all views share, or some, or that one has alone.
encoders: [standardize, group-factors]
