"""The toolkit for JSON sections and figures. It knows no question."""
