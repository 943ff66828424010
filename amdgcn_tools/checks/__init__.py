"""Rules over reports: the CI gate."""
