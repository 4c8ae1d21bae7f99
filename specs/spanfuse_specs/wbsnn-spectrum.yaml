# WBSNN on ASKF's kernel spectrum, with simplex targets. It takes similarities and distances too.
encoders:
  - standardize
  - {use: kernel-spectrum, rank: 40}
codebook: simplex
head: orbit
