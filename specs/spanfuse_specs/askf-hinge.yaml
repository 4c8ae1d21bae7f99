# ASKF as a support vector machine: the hinge, and in regression the epsilon-insensitive loss.
extends: askf
head: {error: hinge}
