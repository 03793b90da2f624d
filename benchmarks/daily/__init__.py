"""Does memory help in daily work? Model-written conversations are played through the real command."""
