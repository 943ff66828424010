"""What changed between two builds. It reads JSON entries, so stored and live input take one path."""
