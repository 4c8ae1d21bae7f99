"""The heads that Lightning trains: `neural`, the perceptron, and what WBSNN shares with them."""
