"""Works on an Android app module: lints it, and writes its instrumentation tests."""
