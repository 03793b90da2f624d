"""The models that turn text into vectors: one that runs in this process, and a provider's."""
