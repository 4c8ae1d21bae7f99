"""A model of a few of the user's columns, which a larger model teaches."""
