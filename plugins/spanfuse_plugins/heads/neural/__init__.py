"""The heads that Lightning trains: WBSNN's, and the perceptron."""
