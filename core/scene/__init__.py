"""Scenes: what is seen, what sounds and when. Free of torch, so that checking one is quick."""
