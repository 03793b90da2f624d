"""Routes that programs written for dsh-memory-v2 and dsh-long-term-memory expect."""
