"""The sift simulator: text in, text out. `extension.offer` is the way in."""
