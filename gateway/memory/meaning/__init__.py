"""Finding by meaning: the model, the stored vectors, and making those that are missing."""
