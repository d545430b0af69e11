"""Speed beside other tools, simulations of the statistics, and a trial of the loss."""
