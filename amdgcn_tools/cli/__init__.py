"""One module per command. The only layer that prints or exits."""
