"""From a recording to a model, with its structure chosen by held-out free runs."""
