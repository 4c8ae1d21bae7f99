"""Ridge regression, and AHSE's two branches of broad networks that end in it."""
