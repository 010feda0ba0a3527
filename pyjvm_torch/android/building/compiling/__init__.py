"""Builds a project's code for a session, and finds the classes that may be tests."""
