"""From a mosaic to a model, and from a model to a class map."""
