"""Running a bundle over fields and patches."""
