"""Writes sources into an app: device tests, typed classes for its models, and keep rules."""
