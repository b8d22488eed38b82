"""Train the ensemble and export it as a bundle."""
