"""What every package stands on: records, settings, policy, times and traffic."""
