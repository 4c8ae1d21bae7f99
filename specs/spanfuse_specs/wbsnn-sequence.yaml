# WBSNN with the true backward shift, for sequences of any lengths with the most recent value first.
encoders: [pad]
head: {use: orbit, shift: backward, gate: alpha_kL}
