"""Trains the classifier in gateway/recall/text/intents.py."""
