"""Everything that is known about one function. Each analysis runs once, and only on demand."""
