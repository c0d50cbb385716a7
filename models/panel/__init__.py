"""Train a site model: many TFs at once, from peak sets, their cells' accessibility, and labelled sequences."""
