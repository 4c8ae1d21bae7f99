# WBSNN with the true backward shift, for sequences of any lengths with the most recent value first.
encoders: [{use: pad, robust: true}]
head: {use: orbit, shift: backward, gate: alpha_kL}
