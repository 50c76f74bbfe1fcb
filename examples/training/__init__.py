"""Trains a small network on scikit-learn's digits, and evaluates it on held-out ones."""
