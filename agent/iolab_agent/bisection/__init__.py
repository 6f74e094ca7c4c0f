"""Bisecting commits on this host: git chooses them, and the owner's hook builds them."""
