"""Numbers over named axes: labels, values, probability tables, and their display."""
