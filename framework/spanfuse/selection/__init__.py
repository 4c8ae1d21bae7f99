"""The one inner search: how a fit splits its rows, scores candidates on them, and picks one."""
