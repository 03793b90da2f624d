"""How much time and memory the gateway adds, beside a bare pass-through and LiteLLM's proxy."""
