"""What programs are built from. A motif is a pattern of code that models really have."""
