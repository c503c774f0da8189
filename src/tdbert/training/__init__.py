"""One life cycle for every run on `Trainer`, its recipes, and the classification and masked-language objectives."""
