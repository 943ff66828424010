"""Results to terminal text, pictures and files. Nothing here computes a figure."""
