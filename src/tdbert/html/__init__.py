"""The page shell that the report and the analysis share."""
