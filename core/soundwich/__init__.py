"""Soundwich: separate audio stems from a frozen audio-video model."""
