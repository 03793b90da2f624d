"""One request's way from a client to its provider. Read handler, access, pipeline, tool_loop and saver, in order."""
