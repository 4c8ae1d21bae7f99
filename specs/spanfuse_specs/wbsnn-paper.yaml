# WBSNN without the rescaling of depths, so that its terms vanish or explode as in the paper.
extends: wbsnn
head:
  rescale: false
  anchors: uniform
  shift: {depths: null}
