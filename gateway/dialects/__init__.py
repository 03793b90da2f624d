"""Chat Completions, Responses and Messages, server-sent events, and agents' habits. No I/O."""
