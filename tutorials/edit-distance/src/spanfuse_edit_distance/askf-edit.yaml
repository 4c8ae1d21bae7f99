# askf on the edit distances between raw strings, fused with any other views.
extends: askf
encoders:
  - edit-distance
  - standardize
  - kernel-spectrum
