"""An Android app: building it without Gradle, driving its screen, and writing its sources."""
