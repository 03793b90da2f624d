"""The ground floor: records, settings, policy, tokens and counters."""
