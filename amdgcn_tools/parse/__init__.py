"""Assembly text to model records."""
