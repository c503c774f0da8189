"""Looking inside a frozen encoder, as Xu et al. (2020) do."""
