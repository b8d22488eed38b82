"""From a data folder to labelled samples, and from those to augmented batches."""
