"""What follows from the LDS addresses: conflicts, the size in use, buffers, and better layouts for them."""
