"""What the tests share. Only the model is faked."""
