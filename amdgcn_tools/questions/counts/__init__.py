"""What a run counted: instructions by kind and by line, trips, cache lines and bank conflicts."""
