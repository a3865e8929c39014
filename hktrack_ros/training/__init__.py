"""What produces the weights that we ship."""
