"""Where components come from, and where work runs."""
