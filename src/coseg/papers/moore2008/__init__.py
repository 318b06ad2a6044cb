"""Moore et al. 2008: top-down segmentation by congealing and graph cut."""
