"""The methods that Gao et al. (2019) compare, behind one interface. Only `tdbert reproduce` uses them."""
