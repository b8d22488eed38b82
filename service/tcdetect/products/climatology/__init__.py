"""The climatology of runs, and how they compare with best tracks and with each other."""
