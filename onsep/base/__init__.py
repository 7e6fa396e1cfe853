"""What everything else stands on: arrays, probabilities, cores, paths and wording."""
