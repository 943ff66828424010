"""What joins several questions: the summary, tables, graphs and the page."""
