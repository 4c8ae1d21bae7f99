# A score of ten columns that can be computed by hand, taught by a kernel model on all of them.
head: {use: signature, size: 10}
