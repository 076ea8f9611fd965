"""Making a program's calls again, as they were written, in a process that has run none of it."""
