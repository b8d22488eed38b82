"""Training members, from nothing or from a bundle."""
