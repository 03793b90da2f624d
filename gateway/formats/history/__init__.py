"""Conversations that other programs kept: the agents' logs and the chat services' exports. One file a source."""
