"""Lane values: what any operand holds in every lane of every wave. `ask` and `records` load no NumPy."""
