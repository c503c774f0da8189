"""The methods that Gao et al. (2019) compare."""
