"""What is measured of two models, and the thresholds that the new one must meet."""
