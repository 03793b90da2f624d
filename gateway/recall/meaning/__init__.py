"""The second retriever, which finds by meaning: vectors, their index, their gate, and the fusion with keywords."""
