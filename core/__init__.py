"""Models and maths. Nothing here imports ComfyUI."""
