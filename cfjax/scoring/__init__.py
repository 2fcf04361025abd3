"""What a model is, what it ends as, and the one path from scores to lists."""
