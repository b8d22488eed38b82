"""From trained members to a bundle. Everything that is chosen here is chosen on validation files."""
