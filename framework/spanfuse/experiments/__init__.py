"""An experiment as a YAML file: many specs on many data sets, ending in one table."""
