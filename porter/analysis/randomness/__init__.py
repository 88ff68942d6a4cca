"""What draws random numbers in a program, and which seeds reach it."""
