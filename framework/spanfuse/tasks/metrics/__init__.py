"""How the predictions of each task are scored."""
