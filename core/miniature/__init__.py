"""The video starter's codecs and text encoder, and what it can be asked for."""
