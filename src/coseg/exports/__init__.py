"""Masks in the layouts that other tools read: one module for each family of formats."""
