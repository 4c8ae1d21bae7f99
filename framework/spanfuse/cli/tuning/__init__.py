"""What `tune` does: hold rows out, search the rest, keep the trials, and judge the winner."""
