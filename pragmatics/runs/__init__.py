"""Training agents on a corpus, and the folders that hold them."""
