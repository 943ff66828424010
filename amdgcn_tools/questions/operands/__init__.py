"""The layout verdict: where each matrix operand comes from, and how wide its runs along K are."""
