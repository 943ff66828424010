"""Source files and compilation databases, which a compiler turns into assembly first."""
