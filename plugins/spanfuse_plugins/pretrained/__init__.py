"""The encoder `pretrained`. Its libraries are an extra, and each is imported only where it runs."""
