"""The analyses of Xu et al. (2020), and the baselines and tables of Gao et al. (2019)."""
