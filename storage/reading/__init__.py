"""What a worker does: read its inputs, stage their rows, and hand over a receipt."""
