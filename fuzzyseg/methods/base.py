"""What a method is built from. Every method is fuzzy c-means with some of its steps replaced."""

from fuzzyseg.methods.fcm import Classes, Field, Method

__all__ = ["Classes", "Field", "Method"]
