"""Each module here lists its `WORKLOADS`."""
