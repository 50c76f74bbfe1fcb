"""Elementwise and row formulas: the ops of ../workloads.yaml."""
