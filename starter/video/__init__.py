"""The video starter's world of lanterns, and the command that trains a miniature LTX on it."""
