"""Time and memory, beside PyTorch, NumPy and published libraries."""
