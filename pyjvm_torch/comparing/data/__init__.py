"""The calls on which two models are compared, read from files, folders and tables."""
