"""What makes a kernel give wrong results now and then: missing waits, hazards, races and overruns."""
