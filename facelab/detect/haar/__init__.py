"""Cascades of Haar or LBP features."""
