"""Facts about a run, and the plots and pages that show them."""
