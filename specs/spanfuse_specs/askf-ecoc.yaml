# ASKF with AHSE's error-correcting output codes.
extends: askf
codebook: dense
