"""The papers' networks. Each takes single windows, and gives the same heads as a window-exact member."""
