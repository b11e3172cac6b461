"""Training by Augmented Random Search, and the evaluation suite."""
