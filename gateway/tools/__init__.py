"""The model's tools, declared once for every dialect and for MCP."""
