# The neural baseline: a perceptron with two hidden layers.
encoders: [{use: standardize, scale: auto}]
head: mlp
