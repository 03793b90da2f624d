"""Taking something back: muting the turns that said it, and erasing it."""
