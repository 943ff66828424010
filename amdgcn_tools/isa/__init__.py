"""What instructions are and do: classes, registers, integer semantics and the bank model."""
