"""The fast solver of linear models under any loss and penalties."""
