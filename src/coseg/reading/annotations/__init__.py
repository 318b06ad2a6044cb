"""Labelled data sets, as other tools save them: one module for each format."""
