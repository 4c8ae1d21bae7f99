# ASKF, AHSE and WBSNN, fused by SPOT.
head:
  use: spot
  members: {askf: askf, ahse: ahse, wbsnn: wbsnn}
keep_rows: auto
