"""How often recall finds the evidence, and how often it speaks when it should not."""
