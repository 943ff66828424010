"""One package for each question, with its analysis, records, JSON, screen and picture."""
