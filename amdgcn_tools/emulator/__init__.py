"""Runs machine code on a CPU: it evaluates `meaning` for many waves at once, on NumPy. Start at `run.py`."""
