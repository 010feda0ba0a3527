"""The cache, and what fills it: pinned jars, compiled code and release runtimes."""
