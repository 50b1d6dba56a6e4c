"""The output of `warppinn-fibers inspect`: a text description and an overlay image."""
