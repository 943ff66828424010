"""What the code alone says: blocks, loops, liveness, reaching writes, scratch and calls."""
