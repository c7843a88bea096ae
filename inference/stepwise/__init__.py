"""RSA one symbol at a time: the rule of a step, the search loop, its strategies, and the trace."""
