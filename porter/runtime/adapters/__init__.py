"""One folder for each way of training. Only these reach into a framework."""
