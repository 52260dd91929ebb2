"""Decoded stems: mixing and export."""
