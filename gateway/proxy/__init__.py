"""One exchange between a client and its provider."""
