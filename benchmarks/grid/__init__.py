"""Every model, shape of input, verb and plot, with its counterpart among the peers."""
