"""The launch of a kernel, and where its facts come from."""
