"""What training any of our models takes: optimisers, a weight average, and a resumable state."""
