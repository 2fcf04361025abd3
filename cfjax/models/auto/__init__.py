"""The default model: a list of terms, and a small network that weighs them."""
