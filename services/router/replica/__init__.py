"""What one replica keeps in memory, and does in the background. The guarantees rest on none of it."""
