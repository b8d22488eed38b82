"""What users make of tracks. Each product is imported on its own."""
