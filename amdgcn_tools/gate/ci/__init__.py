"""Check results and diffs in the formats that CI systems read."""
