"""Terms, index, ranking, gate and rendering. No I/O."""
