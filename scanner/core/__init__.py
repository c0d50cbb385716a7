"""Values with no input or output: intervals, contigs, DNA codes, errors and the card."""
