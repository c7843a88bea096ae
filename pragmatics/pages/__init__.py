"""Web pages: the explanation of a caption, and the experiment with people as judges."""
