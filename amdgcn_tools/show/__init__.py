"""The toolkits for words, the terminal and SVG. They know no question."""
